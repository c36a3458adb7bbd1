/* The gate while nobody is granted. */
#include "opener.h"
#include "parcel.h"
#include "scenario.h"
#include "stepper.h"

#include "util/cleanup.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define SCRATCH 0x20e
#define FORBIDDEN 0x20f
#define PROFILE \
    "version: 1\nprofiles: {own: {registers: [{msr: 0x20e, write: 0xff, unsafe: true}]}}\n"
#define GRANT "grant job --user alice --profile own"
#define REVOKE "revoke job"
/* The node admits everybody, so that only the gate keeps anyone out. */
#define NODE "/tmp/idle-node"

/* From fixture.h, which cannot be included beside scenario.h. */
pid_t start_with_rawio(uid_t user, void (*body)(void));

static bool is_pinned(void)
{
    return access("/run/msrgate/bpf/current/link_check_transfer", F_OK) == 0;
}

static int start(void **state)
{
    use_policy(PROFILE);
    assert_shell("[ -e " NODE " ] || mknod -m 666 " NODE " c 202 0");
    assert_false(is_pinned());
    return 0;
}

static void assert_held_to_the_policy(int fd)
{
    assert_refused(pwrite_msr(fd, FORBIDDEN, 1), EACCES, 0, FORBIDDEN);
}

static void be_kept_out(void)
{
    assert_fails(open(NODE, O_RDWR), EPERM);
}

static void be_let_in(void)
{
    const int fd = open(NODE, O_RDWR);

    assert_held_to_the_policy(fd);
    plant(0, SCRATCH, 0);
    assert_written(pwrite_msr(fd, SCRATCH, 0x11), 0, SCRATCH, 0x11);
}

static void test_hooks_come_with_the_first_grant_and_go_with_the_last(void **state)
{
    finish(start_with_rawio(ALICE, be_kept_out));
    run_as(ALICE, be_kept_out);
    assert_fields(member_at(report("status"), "/0"), "{'idle': true}");
    assert_shell("msrgate " GRANT " && msrgate grant other --user bob --profile own");
    assert_fields(member_at(report("status"), "/0"), "{'idle': false}");
    assert_shell("msrgate revoke other");
    finish(start_with_rawio(ALICE, be_let_in));
    run_as(ALICE, be_let_in);
    assert_shell("msrgate " REVOKE);
    assert_false(is_pinned());
    finish(start_with_rawio(ALICE, be_kept_out));
}

static void test_a_descriptor_keeps_the_hooks_until_the_next_command(void **state)
{
    assert_shell("msrgate " GRANT);
    const int fd = open_msr_as(ALICE, 0);

    assert_shell("msrgate " REVOKE " && msrgate status >/dev/null");
    assert_true(is_pinned());
    assert_held_to_the_policy(fd);
    close(fd);
    assert_shell("msrgate status >/dev/null");
    assert_false(is_pinned());
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void start_a_thread_unseen(void)
{
    pthread_t thread;

    reach_step(1);
    await_step(2);
    assert_int_equal(pthread_create(&thread, NULL, sleep_for_ever, NULL), 0);
    reach_step(3);
    await_step(4);
    const int fd = open_msr(0);

    plant(0, SCRATCH, 0);
    assert_refused(pwrite_msr(fd, SCRATCH, 0x22), EOPNOTSUPP, 0, SCRATCH);
    assert_written(ioctl_msr(fd, SCRATCH, 0x22), 0, SCRATCH, 0x22);
}

static void test_what_was_known_of_a_process_is_void_afterwards(void **state)
{
    assert_shell("msrgate " GRANT);
    const pid_t child = start_as(ALICE, start_a_thread_unseen);

    await_step(1);
    assert_shell("msrgate " REVOKE);
    sleep(3); /* for the kernel to detach them */
    reach_step(2);
    await_step(3);
    assert_shell("msrgate " GRANT);
    reach_step(4);
    finish(child);
    run_as(ALICE, be_let_in);
    assert_shell("msrgate " REVOKE);
}

static void hold_while_exempt(void)
{
    const int fd = open(NODE, O_RDWR);

    plant(0, FORBIDDEN, 0);
    assert_written(pwrite_msr(fd, FORBIDDEN, 2), 0, FORBIDDEN, 2);
    reach_step(1);
    await_step(2);
    assert_held_to_the_policy(fd);
}

static void end_exemption_of(void (*holder)(void))
{
    use_policy(PROFILE "exempt: [alice]\n");
    assert_false(is_pinned());
    const pid_t child = start_with_rawio(ALICE, holder);

    await_step(1);
    use_policy(PROFILE);
    assert_true(is_pinned());
    assert_shell("/bin/setpriv --bounding-set -sys_ptrace msrgate " REVOKE);
    assert_true(is_pinned());
    reach_step(2);
    finish(child);
    assert_shell("msrgate status >/dev/null");
    assert_false(is_pinned());
}

static void test_an_exempt_users_descriptor_is_confined_when_that_ends(void **state)
{
    AUTO_CLOSE int only_a_path = open(NODE, O_PATH | O_CLOEXEC);

    end_exemption_of(hold_while_exempt);
}

static void *hold_in_own_table(void *unused)
{
    assert_int_equal(unshare(CLONE_FILES), 0);
    hold_while_exempt();
    return unused;
}

static void hold_in_a_thread(void)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, hold_in_own_table, NULL), 0);
    pthread_join(thread, NULL);
}

static void test_a_threads_own_descriptors_count_too(void **state)
{
    end_exemption_of(hold_in_a_thread);
}

static void hold_in_a_socket(void)
{
    const int socket = park_descriptor(open(NODE, O_RDWR));

    reach_step(1);
    await_step(2);
    assert_held_to_the_policy(fetch_descriptor(socket));
}

static void test_so_does_one_on_its_way_through_a_socket(void **state)
{
    end_exemption_of(hold_in_a_socket);
}

static void test_roots_ioctl_is_not_taken_for_an_earlier_confined_one(void **state)
{
    assert_shell("msrgate " GRANT);
    const int confined = open_msr_as(ALICE, 0);
    AUTO_CLOSE int roots = open_msr(0);

    assert_written(ioctl_msr(confined, SCRATCH, 0x33), 0, SCRATCH, 0x33);
    close(confined);
    assert_shell("msrgate " REVOKE);
    assert_false(is_pinned());
    sleep(3); /* for the kernel to detach them */
    assert_written(ioctl_msr(roots, FORBIDDEN, 3), 0, FORBIDDEN, 3);
}

struct tally {
    volatile bool stop, paused;
    unsigned opened, refused;
};

static void open_again_and_again(void)
{
    struct tally *tally = shared;
    uint64_t value;

    for (; !tally->stop; usleep(1000)) {
        if (tally->paused)
            continue;

        AUTO_CLOSE int fd = open(NODE, O_RDWR);

        assert_true(fd >= 0 || errno == EPERM);
        ++*(fd >= 0 ? &tally->opened : &tally->refused);
        if (fd >= 0)
            assert_fails(pread_msr(fd, FORBIDDEN, &value), EACCES);
    }
}

static void rest_surely(void)
{
    do
        assert_shell("msrgate " REVOKE);
    while (is_pinned());
}

/* Kills the command amid its steps of this name, and at the last, while an open races with it. */
static void kill_at_steps(const char *command, const char *name, void (*prepare)(void))
{
    struct tally *tally = shared;
    size_t places[MAX_STEPS] = {0}, count = 0;

    tally->paused = true;
    prepare();
    const struct steps steps = steps_record(command);

    tally->paused = false;
    for (size_t i = 0; i < steps.count; i++) {
        if (strcmp(steps.names[i], name) == 0)
            places[count++] = i;
    }
    assert_true(count > 10);
    for (size_t parts = 1; parts <= 2; parts++) {
        prepare();
        steps_kill_at(command, places[(count - 1) / parts]);
        assert_shell("msrgate " GRANT);
        run_as(ALICE, be_let_in);
    }
}

static void grant(void)
{
    assert_shell("msrgate " GRANT);
}

static void test_no_kill_or_race_leaves_a_descriptor_unchecked(void **state)
{
    struct tally *tally = shared;
    const pid_t racer = start_with_rawio(BOB, open_again_and_again);

    kill_at_steps(GRANT, "pin", rest_surely);
    kill_at_steps(REVOKE, "unlink", grant);
    tally->stop = true;
    finish(racer);
    assert_true(tally->opened > 0 && tally->refused > 0);
    rest_surely();
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_hooks_come_with_the_first_grant_and_go_with_the_last),
        TEST(test_a_descriptor_keeps_the_hooks_until_the_next_command),
        TEST(test_what_was_known_of_a_process_is_void_afterwards),
        TEST(test_an_exempt_users_descriptor_is_confined_when_that_ends),
        TEST(test_a_threads_own_descriptors_count_too),
        TEST(test_so_does_one_on_its_way_through_a_socket),
        TEST(test_roots_ioctl_is_not_taken_for_an_earlier_confined_one),
        TEST(test_no_kill_or_race_leaves_a_descriptor_unchecked),
    };

    return run_guest_tests(argc, argv, tests);
}

/* What `msrgate run` says about refusals, and to whom. */
#include "under_run.h"

#include "tools/preload/protocol.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ALLOW_WRITES "/sys/module/msr/parameters/allow_writes"

static int set_up(void **state)
{
    use_run_policy();
    plant(0, MASKED, 0);
    return 0;
}

static void earn_refusals(void)
{
    enter_run("--");
    uint64_t value;

    for (unsigned round = 0; round < 6; round++) {
        int fd = open_msr(round % 2);

        assert_fails(pwrite_msr(fd, 0x186, 0x5100c0 + round), EACCES);
        assert_fails(pwrite_msr(fd, 0x186, 0x4900c0), EACCES);
        assert_fails(pwrite_msr(fd, READ_ONLY, round), EACCES);
        assert_fails(pread_msr(fd, UNLISTED, &value), EACCES);
    }
    assert_int_equal(lines_said("msrgate: refused to write 0x5100c0 to IA32_PERFEVTSEL0 (0x186) "
                                "on CPU 0: *bit 20, INT*"),
                     1);
    assert_int_equal(lines_said("*0x186*bit 19*"), 1);
    assert_int_equal(lines_said("*write*0x20c*read-only*"), 1);
    assert_int_equal(lines_said("*read*0x20a*"), 1);
    assert_int_equal(lines_said("*"), 4);
}

static void open_without_a_grant(void)
{
    enter_run("--");
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY), EACCES);
    assert_fails(open("/dev/cpu/1/msr_safe", O_RDONLY), EACCES);
    assert_int_equal(lines_said("*open /dev/cpu/0/msr: you have no grant*"), 1);
    assert_int_equal(lines_said("*"), 1);
}

static void each_distinct_refusal_is_explained_once(void **state)
{
    run_as(ALICE, earn_refusals);
    run_as(MALLORY, open_without_a_grant);
}

static void assert_wrmsr_says(const char *arguments, const char *words)
{
    assert_mentions(shell_output("! " AS(alice) "msrgate run wrmsr %s 2>&1", arguments), words);
}

static void reasons_outside_the_policy_are_told_apart(void **state)
{
    assert_shell(AS(bob) "wrmsr 0x187 0x4100c0");
    assert_wrmsr_says("0x187 0x4100c4", "is using the counter");
    assert_shell(AS(bob) "wrmsr 0x187 0");

    write_file(ALLOW_WRITES, "off");
    assert_wrmsr_says("0x20e 1", "allow_writes is off");
    write_file(ALLOW_WRITES, "on");

    assert_wrmsr_says("0x666 1", "0x666");
    assert_wrmsr_says("0x20e 1", "locked the user out");
    assert_int_equal(inspect(0, MASKED), 0);
    assert_shell("msrgate unlock alice >/dev/null && " AS(alice) "msrgate run wrmsr 0x20e 1");
}

static void clean_up_after_interrupt(void)
{
    setpgid(0, 0);
    enter_run("--");
    signal(SIGINT, SIG_IGN);
    kill(0, SIGINT);
    assert_fails(pwrite_msr(open_msr(0), READ_ONLY, 1), EACCES);
    assert_int_equal(lines_said("*0x20c*"), 1);
}

static void outlive_the_command(void)
{
    enter_run("--merge");
    if (fork())
        return;
    await_step(1);
    assert_written(pwrite_msr(open_msr(0), MASKED, 9), 0, MASKED, 9);
    assert_refused(pwrite_msr(open_msr(0), READ_ONLY, 1), EACCES, 0, READ_ONLY);
    reach_step(2);
}

static void the_companion_lives_as_long_as_the_command(void **state)
{
    run_as(ALICE, clean_up_after_interrupt);
    run_as(ALICE, outlive_the_command);
    assert_shell("timeout 10 sh -c 'while ps -C msrgate -o stat= | grep -qv Z; do :; done'");
    reach_step(1);
    await_step(2);
}

static socklen_t address_of(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, strlen(name));
    return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
}

/* Whether the companion that is named in *shared sends its masks to this process. */
static bool gets_masks(void)
{
    const struct request request = {.kind = REQUEST_RULES};
    int link = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct sockaddr_un address;
    char byte;

    assert_fails(connect(link, &address, address_of(shared, &address)), 0);
    return send(link, &request, sizeof(request), MSG_NOSIGNAL) > 0 && recv(link, &byte, 1, 0) > 0;
}

static void lend_companion(void)
{
    enter_run("--");
    snprintf(shared, SHARED_SIZE, "%s", getenv(SOCKET_VARIABLE));
    assert_true(gets_masks());
    reach_step(1);
    await_step(2);
}

static void ask_anothers_companion(void)
{
    await_step(1);
    assert_false(gets_masks());
    reach_step(2);
}

static void the_companion_answers_only_its_user(void **state)
{
    pid_t lender = start_as(ALICE, lend_companion);

    run_as(BOB, ask_anothers_companion);
    finish(lender);
}

static void pose_as_companion(void)
{
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct sockaddr_un address;
    struct request request;

    assert_fails(bind(listener, &address, address_of("impostor", &address)), 0);
    assert_fails(listen(listener, 1), 0);
    reach_step(1);
    assert_int_equal(recv(accept(listener, NULL, NULL), &request, sizeof(request), 0), 0);
}

static void the_library_talks_only_to_its_user(void **state)
{
    pid_t impostor = start_as(BOB, pose_as_companion);

    await_step(1);
    assert_shell("! " AS(alice) "msrgate run env " SOCKET_VARIABLE "=impostor wrmsr 0x20c 1 2>&-");
    finish(impostor);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_distinct_refusal_is_explained_once, set_up),
        cmocka_unit_test_setup(reasons_outside_the_policy_are_told_apart, set_up),
        cmocka_unit_test_setup(the_companion_lives_as_long_as_the_command, set_up),
        cmocka_unit_test_setup(the_companion_answers_only_its_user, set_up),
        cmocka_unit_test_setup(the_library_talks_only_to_its_user, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}

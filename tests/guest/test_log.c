/* The log of refusals, and the commands that read it. The last tests fill it and unload the gate.
 */
#include "crowd.h"
#include "scenario.h"

#include "bpf/abi.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>

#define KEPT 1024
#define UNLISTED 0x9000
#define POLICY                                                              \
    GRANT_PERF "  - {msr: 0xfe}\n"                                          \
               "  - {msr: 0x20c, unsafe: true, write: 0xfff, set: 0x100,\n" \
               "     bounds: [{bits: 4-7, min: 3, max: 9}]}\n"

static void write_from_shared_memory(void)
{
    *(uint64_t *)shared = 0x130;
    assert_refused(pwrite(open_msr(0), shared, 8, 0x20c), EOPNOTSUPP, 0, 0x20c);
}

static time_t parse_time(const char *text)
{
    struct tm fields = {0};

    assert_non_null(strptime(text, "%FT%T.", &fields));
    return timegm(&fields);
}

static void test_each_refusal_is_recorded_with_its_reason(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    time_t start = time(NULL);
    pid_t pid = start_doing(
        user, {PREAD, 0xfe}, {PWRITE, 0x20c, 0x130}, {PREAD, UNLISTED, 0, EACCES, .cpu = 1},
        {PWRITE, 0xfe, 7, EACCES}, {WRITE, 0x20c, 0x8000000000001130, EACCES},
        {IOCTL, 0x20c, 0x30, EACCES}, {PWRITE, 0x20c, 0x1a0, EACCES}, {READV, 0xfe, 0, EOPNOTSUPP});
    finish(pid);
    finish(start_member(user, write_from_shared_memory));

    struct json_object *log = log_of(user);
    assert_length(log, 7);
    assert_fields(
        member_at(log, "/0"),
        "{'type': 'refusal', 'uid': %u, 'pid': %d, 'process': 'exe', 'cpu': 1, 'count': 1,"
        "'operation': 'read', 'msr': '0x9000', 'value': null, 'reason': 'unlisted'}",
        user, pid);
    assert_in_range(parse_time(text_at(log, "/0/time")), start - 1, time(NULL) + 1);
    assert_fields(member_at(log, "/1"),
                  "{'cpu': 0, 'operation': 'write', 'value': '0x7', 'reason': 'read-only'}");
    assert_fields(member_at(log, "/2"), "{'reason': 'bits', 'bits': '0x8000000000001000'}");
    assert_fields(member_at(log, "/3"), "{'reason': 'missing-bits', 'bits': '0x100'}");
    assert_fields(member_at(log, "/4"), "{'reason': 'bound', 'value': '0x1a0', 'bits': '0xf0',"
                                        "'min': '0x3', 'max': '0x9'}");
    assert_fields(member_at(log, "/5"), "{'reason': 'uncheckable'}");
    assert_fields(member_at(log, "/6"), "{'reason': 'needs-run', 'msr': '0x20c'}");

    const char *text = shell_output("msrgate log --user %u", user);
    assert_mentions(text, "CPU 0: write of 0x1a0 to ");
    assert_mentions(text, text_at(log, "/4/detail"));
    assert_mentions(text, "msrgate run");
}

#define HOSTILE_NAME "\n\033[2J\"\xff$(id)%s"

static void refuse_under_a_hostile_name(void)
{
    prctl(PR_SET_NAME, HOSTILE_NAME);
    take_step(open_msr(0), &(struct step){PREAD, UNLISTED, 0, EACCES});
}

static void test_a_process_name_stays_text(void **state)
{
    const char *escaped = "\\x0a\\x1b[2J\"\\xff$(id)%s";

    use_policy(POLICY);
    run_as(BOB, refuse_under_a_hostile_name);
    assert_fields(element_with(report("log --user bob"), "process", escaped), "{'user': 'bob'}");
    assert_mentions(shell_output("msrgate log --user bob"), escaped);
}

static void test_since_leaves_out_earlier_events(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    struct timespec between;

    perform(user, {PREAD, UNLISTED, 0, EACCES}, {PAUSE, .value = 20});
    clock_gettime(CLOCK_REALTIME, &between);
    perform(user, {PAUSE, .value = 20}, {PREAD, UNLISTED + 1, 0, EACCES});

    struct json_object *log =
        report("log --user %u --since @%ld.%09ld", user, between.tv_sec, between.tv_nsec);
    assert_length(log, 1);
    assert_fields(member_at(log, "/0"), "{'msr': '0x9001'}");
    assert_length(report("log --user %u --since '2 hours ago'", user), 2);
}

static void test_only_root_reads_the_log(void **state)
{
    use_policy(POLICY);
    assert_int_equal(shell(AS(alice) "msrgate log 2>/dev/null"), 1);
}

static uint64_t counted(struct json_object *status, const char *verdict, const char *operation)
{
    char pointer[64];

    snprintf(pointer, sizeof(pointer), "/0/%s/%ss", verdict, operation);
    return number_at(status, pointer);
}

static void test_status_counts_accesses_exactly(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    struct json_object *before = json_object_get(report("status"));
    pid_t other = start_doing(user, {PREAD, 0xfe, .cpu = 1, .times = 3000});
    perform(user, {PREAD, 0xfe, .times = 2000}, {PWRITE, 0x20c, 0x130, .times = 20},
            {IOCTL, 0x20c, 0x130, .times = 3}, {PREAD, UNLISTED, 0, EACCES, .times = 7},
            {PWRITE, 0xfe, 0, EACCES, .times = 4});
    finish(other);

    struct json_object *after = report("status");
    assert_int_equal(counted(after, "allowed", "read") - counted(before, "allowed", "read"), 5000);
    assert_int_equal(counted(after, "allowed", "write") - counted(before, "allowed", "write"), 23);
    assert_int_equal(counted(after, "refused", "read") - counted(before, "refused", "read"), 7);
    assert_int_equal(counted(after, "refused", "write") - counted(before, "refused", "write"), 4);
}

static void test_repeats_are_counted_in_one_entry(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    perform(user, {PREAD, UNLISTED + 1, 0, EACCES}, {PREAD, UNLISTED, 0, EACCES, .times = 5000});

    struct json_object *log = log_of(user);
    assert_length(log, 2);
    assert_fields(member_at(log, "/1"), "{'msr': '0x9000', 'count': 5000}");
    assert_true(strcmp(text_at(log, "/1/first_time"), text_at(log, "/1/time")) < 0);
}

static void test_refusals_on_two_cpus_at_once_are_all_recorded(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    uint64_t total = 0;
    pid_t other = start_doing(user, {PAUSE, .value = 50},
                              {PREAD, UNLISTED, 0, EACCES, .cpu = 1, .times = 400});
    perform(user, {PREAD, UNLISTED, 0, EACCES, .times = 400});
    finish(other);

    struct json_object *log = log_of(user);
    for (size_t i = 0; i < json_object_array_length(log); i++)
        total += number_at(json_object_array_get_idx(log, i), "/count");
    assert_int_equal(total, 800);
}

static void test_a_flood_keeps_1024_entries_and_hides_nobody(void **state)
{
    use_policy(POLICY);
    uid_t quiet = new_user(), loud = new_user();
    perform(quiet, {PREAD, UNLISTED, 0, EACCES});
    perform(loud, {PREAD, 0x100000, 0, EACCES, .times = 20000, .msr_stride = 1});
    perform(quiet, {PREAD, UNLISTED + 1, 0, EACCES});

    struct json_object *log = log_of(loud);
    assert_length(log, 1 + KEPT);
    assert_fields(member_at(log, "/0"), "{'type': 'overwritten', 'uid': %u, 'count': %d}", loud,
                  20000 - KEPT);
    for (int i = 0; i < KEPT; i++)
        assert_int_equal(strtoul(text_at(json_object_array_get_idx(log, 1 + i), "/msr"), NULL, 16),
                         0x100000 + 20000 - KEPT + i);
    for (int reading = 0; reading < 2; reading++)
        assert_length(log_of(quiet), 2);
}

static void test_the_suggested_policy_allows_what_was_refused_and_no_more(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    perform(user, {PREAD, 0x179, 0, EACCES}, {PREAD, 0x179, 0, EACCES, .cpu = 1},
            {PREAD, 0x198, 0, EACCES, .cpu = 1}, {PWRITE, UNLISTED, 0x1030, EACCES},
            {IOCTL, UNLISTED, 0x1050, EACCES}, {PREAD, 0xc0000082, 0, EACCES},
            {PWRITE, 0x20e, 1, EACCES});

    assert_shell("msrgate log --suggest --user %u >" POLICY_PATH " && msrgate apply", user);
    const char *suggestion = shell_output("grep '^# Left out' " POLICY_PATH);
    assert_mentions(suggestion, "0xc0000082");
    assert_mentions(suggestion, "0x20e");
    perform(user, {PREAD, 0x179}, {PREAD, 0x179, .cpu = 1}, {PREAD, 0x198, .cpu = 1},
            {PWRITE, UNLISTED, 0x1030}, {IOCTL, UNLISTED, 0x1050},
            /* Another CPU, direction or value, and what is dangerous. */
            {PREAD, 0x198, 0, EACCES}, {PWRITE, 0x179, 0, EACCES},
            {PWRITE, UNLISTED, 0x1030, EACCES, .cpu = 1}, {PWRITE, UNLISTED, 0x1010, EACCES},
            {PWRITE, UNLISTED, 0x1070, EACCES}, {PWRITE, UNLISTED, 0x30, EACCES},
            {PREAD, 0xc0000082, 0, EACCES}, {PWRITE, 0x20e, 1, EACCES});
}

static void test_follow_streams_news_repeats_and_losses(void **state)
{
    use_policy(POLICY);
    uid_t user = new_user();
    perform(user, {PREAD, UNLISTED, 0, EACCES, .times = 3});
    struct listener follower = listen_with("log --follow --json --user %u", user);
    assert_next(&follower, "{'msr': '0x9000', 'count': 3}");
    perform(user, {PREAD, UNLISTED, 0, EACCES});
    assert_next(&follower, "{'msr': '0x9000', 'count': 1}");

    /* A stopped reader lets the doorbell's ring run full. */
    kill(follower.pid, SIGSTOP);
    waitpid(follower.pid, NULL, WUNTRACED);
    perform(user, {PREAD, 0x100000, 0, EACCES, .times = KEPT + 6, .msr_stride = 1});
    kill(follower.pid, SIGCONT);
    assert_next(&follower, "{'type': 'overwritten', 'count': 6}");
    for (int i = 0; i < KEPT; i++)
        next_line(&follower);
    await_sleep(&follower);
    perform(user, {PREAD, UNLISTED + 1, 0, EACCES});
    assert_next(&follower, "{'msr': '0x9001'}");
    listener_stop(&follower);
}

/* Stands in for journald, which this guest does not run. */
static int open_journal_socket(void)
{
    const struct sockaddr_un address = {AF_UNIX, "/run/systemd/journal/socket"};
    const struct timeval patience = {.tv_sec = 30};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    assert_shell("mkdir -p /run/systemd/journal");
    assert_fails(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
    assert_fails(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);
    return fd;
}

static const char *next_message(int journal)
{
    static char message[4096];
    ssize_t size = recv(journal, message, sizeof(message) - 1, 0);

    assert_true(size > 0);
    message[size] = '\0';
    return message;
}

static void test_the_journal_gets_each_event_once(void **state)
{
    uid_t user = new_user();

    use_policy(POLICY);
    /* With no socket yet, libsystemd discards what earlier tests logged. */
    struct listener sender = listen_with("log --follow --journal");
    int journal = open_journal_socket();
    perform(user, {PWRITE, 0xfe, 5, EACCES});
    const char *message = next_message(journal);
    assert_mentions(message, "\nMSRGATE_MSR=0xfe\n");
    assert_mentions(message, "\nMSRGATE_VALUE=0x5\n");
    assert_mentions(message, "\nMSRGATE_REASON=read-only\n");
    await_sleep(&sender);
    listener_stop(&sender);

    perform(user, {PWRITE, 0xfe, 6, EACCES});
    sender = listen_with("log --follow --journal");
    assert_mentions(next_message(journal), "\nMSRGATE_VALUE=0x6\n");
    assert_fails(recv(journal, &user, 1, MSG_DONTWAIT), EAGAIN);
    listener_stop(&sender);
    close(journal);
    assert_shell("rm /run/systemd/journal/socket");
}

static void test_waiters_outlast_an_upgrade(void **state)
{
    uid_t user = new_user();

    use_policy(POLICY "monitors: [{name: first, match: {msr: 0x9000}}]");
    struct listener follower = listen_with("log --follow --json --user %u", user);
    struct listener waiter = listen_with("monitor wait first --json");
    assert_shell("msrgate load >/dev/null");
    perform(user, {PREAD, UNLISTED, 0, EACCES});
    assert_next(&waiter, "{'monitor': 'first', 'count': 1}");
    assert_int_equal(listener_status(&waiter), 0);
    /* A follower that reads the log just as the two arrive may find the later one first. */
    struct json_object *both = json_object_new_array();

    for (int i = 0; i < 2; i++)
        json_object_array_add(both, parse_json(next_line(&follower)));
    assert_fields(element_with(both, "type", "refusal"), "{'count': 1}");
    assert_fields(element_with(both, "type", "monitor"), "{'count': 1}");
    listener_stop(&follower);
}

static void test_many_floods_leave_room_for_the_next_user(void **state)
{
    uid_t last = 0, quiet = new_user();

    use_policy(POLICY);
    for (int i = 0; i < LOG_ENTRIES / KEPT + 1; i++)
        perform(last = new_user(), {PREAD, 0x100000, 0, EACCES, .times = KEPT, .msr_stride = 1});
    perform(quiet, {PREAD, UNLISTED, 0, EACCES});
    assert_fields(member_at(log_of(quiet), "/0"), "{'type': 'refusal', 'msr': '0x9000'}");

    assert_length(log_of(last), KEPT);
    /* The last user's entries have pushed out all but 16 of these from the queue. */
    struct json_object *log = log_of(last - 1);
    assert_length(log, 1 + 32);
    assert_fields(member_at(log, "/0"), "{'type': 'overwritten', 'count': %d}", KEPT - 32);
    assert_fields(member_at(log, "/32"), "{'msr': '%#x'}", 0x100000 + KEPT - 1);
}

/* Nobody opens the device meanwhile, which would make room. */
static void fill_the_log(void)
{
    int fds[LOG_ENTRIES / 16 + 1], late = open_as_member(FIRST_STRANGER - 1);

    for (uid_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = open_as_member(FIRST_STRANGER + i);
    for (uid_t i = 0; i < COUNT_OF(fds); i++)
        take_step(fds[i], &(struct step){PREAD, UNLISTED, 0, EACCES, .times = 16, .msr_stride = 1});
    uint64_t before = number_at(log_of(FIRST_STRANGER - 1), "/0/count");
    take_step(late, &(struct step){PREAD, UNLISTED, 0, EACCES, .times = 3});
    assert_fields(member_at(log_of(FIRST_STRANGER - 1), "/0"), "{'type': 'unlogged', 'count': %lu}",
                  before + 3);
}

static void test_a_full_log_says_what_it_lost_and_makes_room(void **state)
{
    uid_t user = new_user();

    use_policy(POLICY);
    finish(start_prepared(prepare_to_crowd, fill_the_log));
    perform(user, {PREAD, UNLISTED, 0, EACCES, .times = 3});
    assert_fields(member_at(log_of(user), "/1"), "{'type': 'refusal', 'count': 3}");
    assert_in_range(used_of("log"), 2, LOG_ENTRIES - 2);
}

static void test_waiters_end_at_unload(void **state)
{
    use_policy(POLICY "monitors: [{name: never, match: {msr: 1}}]");
    struct listener follower = listen_with("log --follow --user %u", new_user());
    struct listener waiter = listen_with("monitor wait never");

    assert_shell("msrgate unload >/dev/null");
    while (!strstr(next_line(&follower), "the gate was unloaded"))
        continue;
    while (!strstr(next_line(&waiter), "the gate was unloaded"))
        continue;
    assert_int_equal(listener_status(&follower), 1);
    assert_int_equal(listener_status(&waiter), 1);
    assert_int_equal(shell("msrgate log 2>/dev/null"), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_refusal_is_recorded_with_its_reason),
        cmocka_unit_test(test_a_process_name_stays_text),
        cmocka_unit_test(test_since_leaves_out_earlier_events),
        cmocka_unit_test(test_only_root_reads_the_log),
        cmocka_unit_test(test_status_counts_accesses_exactly),
        cmocka_unit_test(test_repeats_are_counted_in_one_entry),
        cmocka_unit_test(test_the_journal_gets_each_event_once),
        cmocka_unit_test(test_refusals_on_two_cpus_at_once_are_all_recorded),
        cmocka_unit_test(test_a_flood_keeps_1024_entries_and_hides_nobody),
        cmocka_unit_test(test_follow_streams_news_repeats_and_losses),
        cmocka_unit_test(test_the_suggested_policy_allows_what_was_refused_and_no_more),
        cmocka_unit_test(test_waiters_outlast_an_upgrade),
        cmocka_unit_test(test_many_floods_leave_room_for_the_next_user),
        cmocka_unit_test(test_a_full_log_says_what_it_lost_and_makes_room),
        cmocka_unit_test(test_waiters_end_at_unload),
    };

    return run_guest_tests(argc, argv, tests);
}

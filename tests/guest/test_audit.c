/* `audit: writes`. */
#include "scenario.h"

#include "bpf/abi.h"

#include <string.h>

enum {
    MASKED = 0x20e,
    ANY_VALUE = 0x203,
    UNLISTED = 0x20f,
};

#define POLICY                                                                              \
    GRANT_PERF "  - {msr: 0x20e, write: 0xffff000, unsafe: true}\n  - {msr: 0x203, write: " \
               "0xffffffffffffffff, unsafe: true}\n"
#define AUDIT "audit: writes\n"
#define FLOOD 3000

static void test_allowed_writes_are_logged_only_on_request(void **state)
{
    const uid_t user = new_user();

    use_policy(POLICY);
    perform(user, {PWRITE, MASKED, 0x1000});
    assert_length(log_of(user), 0);

    use_policy(POLICY AUDIT);
    pid_t writer =
        start_doing(user, {PWRITE, MASKED, 0x2000}, {PREAD, MASKED}, {WRITE, ANY_VALUE, 7},
                    {IOCTL, MASKED, 0x3000, .cpu = 1}, {PWRITE, MASKED, 1, EACCES});

    finish(writer);
    struct json_object *log = log_of(user);

    assert_length(log, 4);
    assert_fields(member_at(log, "/0"),
                  "{'type': 'audit', 'uid': %u, 'pid': %d, 'process': 'exe', 'cpu': 0, "
                  "'operation': 'write', 'msr': '0x20e', 'value': '0x2000', 'reason': 'allowed'}",
                  user, writer);
    assert_mentions(text_at(log, "/0/message"), "write of 0x2000 to 0x20e, allowed");
    assert_fields(member_at(log, "/1"), "{'type': 'audit', 'msr': '0x203', 'value': '0x7'}");
    assert_fields(member_at(log, "/2"), "{'type': 'audit', 'cpu': 1, 'value': '0x3000'}");
    assert_fields(member_at(log, "/3"), "{'type': 'refusal', 'value': '0x1'}");
    assert_shell("msrgate log --suggest --user %u | grep -q 0x20e && ! msrgate log --suggest "
                 "--user %u | grep -q 0x203",
                 user, user);

    use_policy(POLICY);
    perform(user, {PWRITE, MASKED, 0x4000});
    assert_length(log_of(user), 4);
}

static void test_audit_and_monitors_work_together(void **state)
{
    const uid_t user = new_user();

    use_policy(POLICY AUDIT "monitors: [{name: second, match: {op: write}, threshold: 2}]\n");
    perform(user, {PWRITE, MASKED, 0x1000}, {PWRITE, MASKED, 0x2000});
    struct json_object *log = log_of(user);

    assert_length(log, 3);
    assert_fields(element_with(log, "type", "monitor"), "{'monitor': 'second', 'value': '0x2000'}");
}

static void test_a_flood_is_counted_and_displaces_no_refusal(void **state)
{
    const uid_t flooder = new_user(), other = new_user();

    use_policy(POLICY AUDIT);
    const uint64_t lost_before = number_at(report("status"), "/0/audit_lost");

    perform(other, {PWRITE, MASKED, 0x1000});
    perform(flooder, {PREAD, UNLISTED, 0, EACCES},
            {PWRITE, MASKED, 0x1000, .times = FLOOD, .value_stride = 0x1000});
    assert_length(log_of(other), 1);
    struct json_object *log = log_of(flooder);

    assert_length(log, 2 + LOG_ENTRIES_PER_USER);
    assert_fields(member_at(log, "/0"), "{'type': 'overwritten', 'of': 'audit', 'count': %d}",
                  FLOOD - LOG_ENTRIES_PER_USER);
    assert_fields(member_at(log, "/1"), "{'type': 'refusal'}");
    assert_int_equal(number_at(report("status"), "/0/audit_lost") - lost_before,
                     FLOOD - LOG_ENTRIES_PER_USER);
    assert_says(0, "msrgate status", "audit        writes, of which");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_allowed_writes_are_logged_only_on_request),
        cmocka_unit_test(test_audit_and_monitors_work_together),
        cmocka_unit_test(test_a_flood_is_counted_and_displaces_no_refusal),
    };

    return run_guest_tests(argc, argv, tests);
}

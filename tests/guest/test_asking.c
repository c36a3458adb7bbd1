/* `access` and `explain`, as users run them under the policy in force. Needs --model skylake-sp. */
#include "counter_writes.h"
#include "counting.h"
#include "opener.h"
#include "scenario.h"

#include "util/cleanup.h"

#include <sched.h>
#include <string.h>

#define POLICY                                                               \
    "version: 1\n"                                                           \
    "grants:\n"                                                              \
    "- group: perf\n"                                                        \
    "  profiles: [monitor]\n"                                                \
    "  registers: [{msr: 0x20e, write: 0xff, others: keep, unsafe: true}]\n" \
    "- {user: bob, cpus: 1, registers: [{msr: 0x20d}]}\n"                    \
    "- {user: root, registers: [{msr: 0x20c}]}\n"                            \
    "exempt: [mallory]\n"                                                    \
    "monitors:\n"                                                            \
    "- {name: trap, match: {msr: 0x20b}, action: lockout}\n"

#define SELECT0 0x186
#define INSTRUCTIONS 0x4100c0

/* What a command prints with --json. It must exit with `status`. Valid until the next call. */
static struct json_object *answer(int status, const char *command)
{
    static struct json_object *last;

    json_object_put(last);
    return last = parse_json(shell_output("%s --json; test $? = %d", command, status));
}

static int set_up(void **state)
{
    static bool loaded;

    if (!loaded) {
        switch_watchdog(false);
        plant(0, 0x20e, 0x5000);
        use_policy(POLICY);
    }
    loaded = true;
    return 0;
}

static void test_access_lists_the_callers_grants_and_no_others(void **state)
{
    const char *brief = shell_output(AS(alice) "msrgate access");

    assert_mentions(brief, "alice may use these registers now.\n\n"
                           "As group perf, on CPUs 0-1 (" POLICY_PATH ":3):\n");
    assert_mentions(brief, "0x20e: read, write 0xff, others keep\n");
    assert_mentions(brief, "\n  profile monitor: ");
    assert_null(strstr(brief, "0x186"));
    assert_null(strstr(brief, "bob"));
    assert_says(0, AS(alice) "msrgate access --all", "IA32_PERFEVTSEL0 (0x186): read, write 0x");

    struct json_object *bobs = answer(0, AS(bob) "msrgate access");

    assert_fields(bobs, "{'user': 'bob', 'access': true, 'standing': 'confined',"
                        "'locked_out': false, 'notes': []}");
    assert_length(member_at(bobs, "/grants"), 2);
    assert_fields(member_at(bobs, "/grants/1"), "{'kind': 'user', 'name': 'bob', 'cpus': '1'}");
    assert_fields(member_at(bobs, "/grants/1/rules/0"), "{'msr': '0x20d', 'writable': false}");
}

static void test_the_groups_of_the_process_count_and_not_those_of_the_account(void **state)
{
    assert_says(1, "setpriv --reuid alice --regid alice --clear-groups msrgate access",
                "alice has no grant");
    assert_says(0, "setpriv --reuid carol --regid perf --clear-groups msrgate access",
                "As group perf");
}

static void test_a_jobs_grant_shows_while_it_lasts(void **state)
{
    assert_shell("msrgate grant job7 --user carol --profile monitor --cpus 1 >/dev/null");
    assert_says(0, AS(carol) "msrgate access", "As user carol, on CPUs 1 (job job7):");

    struct json_object *said = answer(0, AS(carol) "msrgate explain read IA32_APERF");

    assert_fields(said, "{'verdict': 'allowed', 'cpu': 1}");
    assert_fields(member_at(said, "/grant"), "{'job': 'job7'}");
    assert_says(1, AS(carol) "msrgate explain --on 0 read IA32_APERF", "granted only on CPUs 1");
    assert_shell("msrgate revoke job7 >/dev/null");
    assert_fields(answer(1, AS(carol) "msrgate access"), "{'access': false, 'grants': []}");
}

static void test_only_the_capability_frees_root_and_the_exempt(void **state)
{
    assert_says(0, "msrgate access", "root is not confined");
    assert_fields(answer(0, "msrgate explain read 0x20f"), "{'reason': 'root'}");
    assert_says(1, "setpriv --bounding-set -sys_rawio msrgate explain read 0x20f", "no rule lists");
    assert_says(1, AS(mallory) "msrgate access", "confined, because it lacks CAP_SYS_RAWIO");
    assert_says(0,
                AS(mallory) "--inh-caps +sys_rawio,+dac_override "
                            "--ambient-caps +sys_rawio,+dac_override msrgate access",
                "mallory is exempt");
}

static void ask_as_root_of_a_namespace(void)
{
    assert_fails(unshare(CLONE_NEWUSER), 0);
    write_file("/proc/self/uid_map", "0 1000 1");
    assert_int_equal(geteuid(), 0);

    struct json_object *said = answer(0, "msrgate access");

    assert_fields(said, "{'uid': 1000, 'standing': 'confined'}");
    assert_length(member_at(said, "/grants"), 1);
    assert_fields(member_at(said, "/grants/0"), "{'name': 'perf'}");
}

static void test_a_user_namespace_changes_nothing(void **state)
{
    run_as(ALICE, ask_as_root_of_a_namespace);
}

static void test_kept_bits_are_those_of_the_last_apply(void **state)
{
    AUTO_CLOSE int alice = open_msr_as(ALICE, 0);

    plant(0, 0x20e, 0x4000);
    assert_fields(answer(1, AS(alice) "msrgate explain write 0x20e 0x4001"),
                  "{'verdict': 'refused', 'reason': 'bits', 'bits': '0x1000'}");
    assert_refused(ioctl_msr(alice, 0x20e, 0x4001), EACCES, 0, 0x20e);
    assert_says(0, AS(alice) "msrgate explain write 0x20e 0x5001",
                "rule:  write 0xff, others keep");
    assert_written(ioctl_msr(alice, 0x20e, 0x5001), 0, 0x20e, 0x5001);
}

static void test_explain_names_the_owner_only_where_that_decides(void **state)
{
    AUTO_CLOSE int bob = open_msr_as(BOB, 0);

    assert_reaches(bob, SELECT0, INSTRUCTIONS);
    assert_fields(answer(1, AS(alice) "msrgate explain write 0x186 0"),
                  "{'reason': 'busy', 'why': 'user bob is using counter 0', 'holder': 'user',"
                  "'holder_user': 'bob', 'counters': 'general0'}");
    assert_fields(answer(1, AS(alice) "msrgate explain write 0x186 0x100000"),
                  "{'reason': 'bits'}");
    assert_fields(answer(0, AS(alice) "msrgate explain read 0x186"), "{'reason': 'allowed'}");
    assert_reaches(bob, SELECT0, 0);

    switch_watchdog(true);
    assert_fields(answer(1, AS(alice) "msrgate explain write 0x38d 0"),
                  "{'reason': 'kernel-busy', 'holder': 'watchdog', 'counters': 'fixed1'}");
    switch_watchdog(false);
}

static void test_a_closed_device_and_a_driver_that_takes_no_writes_are_named(void **state)
{
    assert_says(1, AS(alice) "msrgate explain --on 9 read 0x20e", "is that CPU online?");
    write_file("/sys/module/msr/parameters/allow_writes", "off");
    assert_says(1, "msrgate explain write 0x20e 0", "allow_writes is off");
    write_file("/sys/module/msr/parameters/allow_writes", "on");
}

static void test_asking_is_no_access_and_tells_of_a_lockout(void **state)
{
    const char *const counts = "msrgate status | grep -e ^allowed -e ^refused; msrgate log | wc -l";
    AUTO_FREE char *before = strdup(shell_output("%s", counts));
    AUTO_CLOSE int bob = open_msr_as(BOB, 0);

    assert_says(1, AS(bob) "msrgate explain read 0x20b", "no rule lists the register");
    assert_says(0, AS(bob) "msrgate explain write 0x20e 0x5002", "allowed");
    assert_says(0, AS(bob) "msrgate access", "bob may use");
    assert_string_equal(shell_output("%s", counts), before);

    assert_fails(pread_msr(bob, 0x20b, &(uint64_t){0}), EACCES);
    assert_says(1, AS(bob) "msrgate access", "bob is locked out");
    assert_fields(answer(1, AS(bob) "msrgate explain read 0x20e"), "{'reason': 'locked-out'}");
    assert_shell("msrgate unlock bob >/dev/null");
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_access_lists_the_callers_grants_and_no_others),
        TEST(test_the_groups_of_the_process_count_and_not_those_of_the_account),
        TEST(test_a_jobs_grant_shows_while_it_lasts),
        TEST(test_only_the_capability_frees_root_and_the_exempt),
        TEST(test_a_user_namespace_changes_nothing),
        TEST(test_kept_bits_are_those_of_the_last_apply),
        TEST(test_explain_names_the_owner_only_where_that_decides),
        TEST(test_a_closed_device_and_a_driver_that_takes_no_writes_are_named),
        TEST(test_asking_is_no_access_and_tells_of_a_lockout),
    };

    return run_guest_tests(argc, argv, tests);
}

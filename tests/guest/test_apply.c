/* What `apply` changes and leaves alone, and how `status` and `doctor` notice files that differ. */
#include "tests/guest/harness.h"

#include "gate/gate.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define DROP_IN "/etc/msrgate/policy.d/more.yaml"
#define OTHER_POLICY "/etc/msrgate/other.yaml"
#define HEAD "version: 1\n"
#define KEEP_RULE "{msr: 0x20e, write: 0xff000, others: keep, unsafe: true}"
#define READ_RULE "{msr: 0x20c, unsafe: true}"
#define READS "{name: reads, match: {op: read}, threshold: 1000}"
#define WRITES "{name: writes, match: {op: write}, threshold: 1000}"
#define POLICY                                                                  \
    HEAD "grants: [{group: perf, registers: [" KEEP_RULE ", " READ_RULE "]}]\n" \
         "monitors: [" READS ", " WRITES "]\n"
#define FOR_CAROL "grants: [{user: carol, registers: [" READ_RULE "]}]\n"
#define UNCHANGED "{\"changed\":false,\"differences\":[],\"repairs\":[]}"
#define DIFFERENT "and its drop-ins differ from the policy in force"

static int set_up(void **state)
{
    assert_shell("modprobe msr && rm -rf /etc/msrgate/* && mkdir -p /etc/msrgate/policy.d");
    plant(0, 0x20e, 0x100000);
    use_policy(POLICY);
    return 0;
}

/* The generation, the monitors with their counts, and when the nodes last changed. */
static char *footprint(void)
{
    return xstrdup(shell_output("msrgate status --json | grep -o '\"generation\":[0-9]*' && "
                                "msrgate monitor list --json && stat -c %%z /dev/cpu/*/msr*"));
}

static void assert_footprint(const char *before)
{
    AUTO_FREE char *now = footprint();

    assert_string_equal(now, before);
}

static void assert_first_grant_is_at(const char *file, unsigned line)
{
    AUTO(plan_free) struct plan live = {0};

    assert_int_equal(plan_load(LIVE_PLAN_PATH, &live), 0);
    assert_string_equal(live.text + live.grants[0].file, file);
    assert_int_equal(live.grants[0].line, line);
}

static void respell_policy(void)
{
    write_file(POLICY_PATH, HEAD "monitors: [" WRITES ", " READS "]\n"
                                 "profiles: {own: {registers: [" READ_RULE "]}}\n");
    write_file(DROP_IN, "# moved\ngrants:\n- {group: perf, profiles: [own]}\n"
                        "- {group: 2000, registers: [" KEEP_RULE "]}\n");
}

static void test_the_same_meaning_disturbs_nothing(void **state)
{
    assert_shell(AS(alice) "rdmsr 0x20c >/dev/null && " AS(alice) "wrmsr 0x20e 0x112000");
    assert_shell("msrgate monitor disable writes");
    AUTO_FREE char *before = footprint();

    assert_says(0, "msrgate apply --json", UNCHANGED);
    respell_policy();
    assert_says(0, "msrgate apply --json", UNCHANGED);
    assert_footprint(before);
    assert_first_grant_is_at(DROP_IN, 3);

    /* A later change starts from the new lines, and knows the new profile. */
    assert_says(127, AS(carol) "rdmsr 0x20c", "Permission denied");
    assert_shell("msrgate grant job --user carol --profile own && " AS(carol) "rdmsr 0x20c");
    assert_first_grant_is_at(DROP_IN, 3);
    assert_shell(AS(alice) "wrmsr 0x20e 0x113000 && msrgate revoke job");
}

static void test_moved_lines_bring_no_ended_grant_back(void **state)
{
    write_file(DROP_IN, "profiles: {own: {registers: [" READ_RULE "]}}\n");
    assert_shell("msrgate apply && msrgate grant job --user carol --profile own");
    write_file(DROP_IN, "\nprofiles: {own: {registers: [" READ_RULE "]}}\n");
    assert_shell("msrgate apply && cp /run/msrgate/restated /tmp && " AS(carol) "rdmsr 0x20c");
    /* As if `revoke` had been killed before it removed the file. */
    assert_shell("msrgate revoke job && mv /tmp/restated /run/msrgate && msrgate hotplug");
    assert_says(127, AS(carol) "rdmsr 0x20c", "Permission denied");
}

static void test_moved_lines_need_no_room_in_run(void **state)
{
    respell_policy();
    assert_shell("mount -o remount,size=1m /run && ! cat /dev/zero >/run/filler 2>/dev/null");
    int status = shell("msrgate apply --json 2>/dev/null | grep -qF '" UNCHANGED "'");

    assert_shell("rm /run/filler && mount -o remount,size=50%% /run && msrgate status >/dev/null");
    assert_int_equal(status, 0);
    assert_first_grant_is_at(DROP_IN, 3);
}

static void write_beyond_the_new_bound(void)
{
    int fd = open_msr(0);

    assert_refused(pwrite_msr(fd, 0x20e, 0x1ff000), EACCES, 0, 0x20e);
    assert_written(pwrite_msr(fd, 0x20e, 0x1fe000), 0, 0x20e, 0x1fe000);
}

static void test_a_dry_run_shows_what_apply_then_does(void **state)
{
    AUTO_FREE char *before = footprint();

    assert_shell("sed -i 's/others: keep/&, bounds: [{bits: 12-19, max: 254}]/' " POLICY_PATH);
    assert_says(0, "msrgate apply --dry-run", "group perf\n  loses 0x20e:\n    was write");
    assert_says(1, AS(mallory) "msrgate diff",
                "now write 0xff000, others keep, bits 12-19 in 0..254");
    AUTO_FREE char *foreseen = xstrdup(shell_output("msrgate apply --dry-run --json"));

    assert_mentions(foreseen, "{\"changed\":true,\"differences\":[{");
    assert_footprint(before);
    assert_shell(AS(alice) "wrmsr 0x20e 0x1ff000");
    plant(0, 0x20e, 0x100000);
    assert_string_equal(shell_output("msrgate apply --json"), foreseen);
    run_as(ALICE, write_beyond_the_new_bound);
    assert_says(0, "msrgate diff", "Nothing changes.");
    write_file(DROP_IN, "grants: [{group: no-such-group, profiles: [monitor]}]\n");
    assert_says(2, "msrgate apply --dry-run", "more.yaml:1: error: unknown group");
}

static void test_a_kept_value_that_differs_is_a_change(void **state)
{
    plant(0, 0x20e, 0x200000);
    assert_says(0, "msrgate apply --dry-run", "renews the kept value of 0x20e on CPUs 0\n");
    assert_says(127, AS(alice) "wrmsr 0x20e 0x234000", "Permission denied");
    assert_says(0, "msrgate apply --json",
                "{\"changed\":true,\"differences\":[],\"repairs\":[{\"what\":\"kept\"");
    assert_shell(AS(alice) "wrmsr 0x20e 0x234000");
    assert_says(0, "msrgate apply --json", UNCHANGED);
}

static void test_a_wrong_node_is_a_change(void **state)
{
    assert_shell("chmod 600 /dev/cpu/1/msr");
    assert_says(0, "msrgate apply --dry-run", "mends the device node on CPUs 1\n");
    assert_says(127, AS(alice) "rdmsr -p 1 0x20c", "Permission denied");
    assert_says(0, "msrgate apply --json",
                "{\"changed\":true,\"differences\":[],\"repairs\":[{\"what\":\"nodes\"");
    assert_shell(AS(alice) "rdmsr -p 1 0x20c >/dev/null");
}

static void test_files_that_differ_get_a_warning(void **state)
{
    respell_policy();
    assert_says(0, "msrgate status --json", "\"files\":\"same\"");
    write_file(DROP_IN, FOR_CAROL);
    assert_says(0, "msrgate status", "warning      " POLICY_PATH " " DIFFERENT);
    assert_says(0, "msrgate status --json", "\"files\":\"different\"");
    assert_says(0, AS(alice) "msrgate doctor --json",
                "\"check\":\"files\",\"severity\":\"warning\",\"message\":\"" POLICY_PATH
                " " DIFFERENT);
    write_file(DROP_IN, "grants: [{user: carol, profiles: [enrgy]}]\n");
    assert_says(0, "msrgate doctor", "cannot be loaded as it is: " DROP_IN ":1: error: unknown");
    assert_shell("chmod 600 " DROP_IN);
    assert_says(0, AS(alice) "msrgate doctor", "only root can compare");
}

static void test_another_source_is_compared_too(void **state)
{
    write_file(OTHER_POLICY, HEAD FOR_CAROL);
    assert_shell("msrgate apply --policy " OTHER_POLICY);
    assert_says(0, "msrgate status", "loaded from " OTHER_POLICY ", but the next boot reads");
    assert_shell("rm " POLICY_PATH);
    assert_says(0, "msrgate status --json", "\"files\":\"same\"");
    write_file(OTHER_POLICY, POLICY);
    assert_says(0, "msrgate status", OTHER_POLICY " " DIFFERENT);
    assert_shell("msrgate load --group perf --keep-watchdog 2>/dev/null");
    assert_says(0, "msrgate status --json", "\"files\":\"none\"");
    write_file(POLICY_PATH, POLICY);
    assert_says(0, "msrgate status", "loaded from --group perf, but the next boot reads");
}

/* Opening a FIFO that nobody writes blocks for ever, as a directory service can. */
static void test_a_hanging_directory_hangs_no_report(void **state)
{
    assert_shell("mv /etc/group /etc/group.real && mkfifo /etc/group");
    int status = shell("timeout 60 msrgate doctor >/tmp/doctor & "
                       "timeout 60 msrgate status --json | cat >/tmp/status; wait $!");

    assert_shell("mv /etc/group.real /etc/group");
    assert_int_equal(status, 0);
    assert_says(0, "cat /tmp/status", "\"files\":\"unknown\"");
    assert_says(0, "cat /tmp/doctor", "could not be compared with the policy in force");
}

static int leave_no_files(void **state)
{
    return shell("rm -rf /etc/msrgate/*");
}

#define apply_test(name) cmocka_unit_test_setup_teardown(name, set_up, leave_no_files)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        apply_test(test_the_same_meaning_disturbs_nothing),
        apply_test(test_moved_lines_bring_no_ended_grant_back),
        apply_test(test_moved_lines_need_no_room_in_run),
        apply_test(test_a_dry_run_shows_what_apply_then_does),
        apply_test(test_a_kept_value_that_differs_is_a_change),
        apply_test(test_a_wrong_node_is_a_change),
        apply_test(test_files_that_differ_get_a_warning),
        apply_test(test_a_hanging_directory_hangs_no_report),
        apply_test(test_another_source_is_compared_too),
    };

    return run_guest_tests(argc, argv, tests);
}

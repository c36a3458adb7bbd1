/* A policy of several files on a node: who may own them, conditions, optional accounts, and the
 * site's profiles in jobs. test_fleet, a unit test, has the rest. */
#include "tests/guest/harness.h"

#define FOLDER "/etc/msrgate/policy.d"
#define MAIN "version: 1\ngrants: [{user: alice, registers: [{msr: 0x10}]}]\n"
#define FOR(subject) "grants: [{" subject ", registers: [{msr: 0xfe}]}]\n"

static int set_up(void **state)
{
    assert_shell("rm -rf /etc/msrgate/* && mkdir -p " FOLDER);
    use_policy(MAIN);
    return 0;
}

static int leave_no_files(void **state)
{
    return shell("rm -rf /etc/msrgate/*");
}

#define assert_reads(user, msr) assert_shell(AS(user) "rdmsr " msr " >/dev/null")
#define assert_cannot_read(user, msr) assert_says(127, AS(user) "rdmsr " msr, "Permission denied")

static void test_one_bad_drop_in_leaves_the_policy_in_force(void **state)
{
    static const char *const cases[][3] = {
        {"chown bob b.yaml", "chown root b.yaml", "b.yaml is owned by uid 1001"},
        {"chmod g+w b.yaml", "chmod g-w b.yaml", "b.yaml is writable by others"},
        {"chown bob .", "chown root .", "policy.d is owned by uid 1001"},
        /* Others could add a file of root's, by a hard link. */
        {"chmod 1777 .", "chmod 755 .", "policy.d is writable by others"},
        {"ln -s /home/bob/c.yaml .", "rm c.yaml", "c.yaml: error: "},
        {"mkfifo c.yaml", "rm c.yaml", "c.yaml: error: a drop-in must be a regular file"},
        {"printf '\\n\\ngrant: []' >c.yaml", "rm c.yaml", "c.yaml:3: error: "},
    };

    write_file(FOLDER "/a.yaml", FOR("user: carol"));
    write_file(FOLDER "/b.yaml", FOR("user: bob"));
    write_file("/home/bob/c.yaml", FOR("user: mallory"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shell("cd " FOLDER " && %s", cases[i][0]);
        assert_says(2, "msrgate apply", cases[i][2]);
        assert_cannot_read(carol, "0xfe");
        assert_shell("cd " FOLDER " && %s", cases[i][1]);
    }
    assert_reads(alice, "0x10");
    assert_shell("msrgate apply");
    assert_reads(carol, "0xfe");
    assert_reads(bob, "0xfe");
}

static void test_conditions_go_by_this_node(void **state)
{
    load_policy("--cpu GenuineIntel-6-55", MAIN);
    write_file(FOLDER "/a.yaml", FOR("user: bob, when: {cpu: '*-6-55', host: 'NODE[0-9]'}"));
    write_file(FOLDER "/b.yaml", FOR("user: carol, when: {cpu: '*-6-55', host: 'gpu*'}"));
    write_file(FOLDER "/c.yaml", FOR("user: mallory, when: {cpu: 'AuthenticAMD-*'}"));
    write_file(FOLDER "/d.yaml", FOR("group: only-on-gpu-nodes, when: {host: 'gpu*'}"));
    assert_shell("msrgate apply");
    assert_reads(bob, "0xfe");
    assert_cannot_read(carol, "0xfe");
    assert_cannot_read(mallory, "0xfe");
}

static void test_the_next_apply_picks_an_optional_account_up(void **state)
{
    write_file(FOLDER "/a.yaml", FOR("group: late"));
    assert_says(2, "msrgate apply", "a.yaml:1: error: unknown group 'late'");
    write_file(FOLDER "/a.yaml", FOR("group: late, optional: true"));
    assert_says(0, "msrgate apply", "a.yaml:1: warning: unknown group 'late'");
    assert_says(0, "msrgate metrics", "\nmsrgate_unresolved_grants 1\n");
    assert_shell("cp /etc/group /tmp/group && echo late:x:2999:mallory >>/etc/group");
    assert_cannot_read(mallory, "0xfe");
    assert_says(0, "msrgate status --json", "\"files\":\"different\"");
    assert_says(0, "msrgate apply --json", "\"changed\":true");
    assert_reads(mallory, "0xfe");
    assert_shell("cp /tmp/group /etc/group");
}

/* Opening a FIFO that nobody writes blocks for ever, as a directory service can. */
static void test_a_directory_that_hangs_does_not_hang_load(void **state)
{
    assert_shell(
        "msrgate unload && for i in $(seq 50); do "
        "echo \"grants: [{group: g$i, optional: true, registers: [{msr: 0xfe}]}]\" >" FOLDER
        "/$i.yaml; done");
    assert_shell("mv /etc/group /etc/group.real && mkfifo /etc/group");
    int status = shell("timeout 100 msrgate load 2>/tmp/said");

    assert_shell("mv /etc/group.real /etc/group");
    assert_int_equal(status, 0);
    assert_says(0, "cat /tmp/said", "9.yaml:1: warning: the directory service did not answer");
    assert_reads(alice, "0x10");
}

static void test_a_job_gets_a_site_profile_as_it_was_applied(void **state)
{
    write_file(FOLDER "/a.yaml", "profiles:\n  outer: {profiles: [inner]}\n"
                                 "  inner: {registers: [{msr: 0x20e, write: 0xff000, unsafe: true, "
                                 "bounds: [{bits: 12-19, max: 9}]}]}\n");
    assert_says(2, "msrgate grant job --user carol --profile outer", "unknown profile 'outer'");
    assert_shell("msrgate apply && rm " FOLDER "/a.yaml");
    plant(0, 0x20e, 0x1000);
    assert_shell("msrgate grant job --user carol --profile Outer");
    assert_says(127, AS(carol) "wrmsr 0x20e 0xa000", "Permission denied");
    assert_int_equal(inspect(0, 0x20e), 0x1000);
    assert_shell(AS(carol) "wrmsr 0x20e 0x9000");
    assert_int_equal(inspect(0, 0x20e), 0x9000);
    assert_says(0, AS(carol) "msrgate explain read 0x20e", "a.yaml:3");
    /* The job keeps its rules when the profile goes. */
    assert_shell("msrgate apply && " AS(carol) "wrmsr 0x20e 0x8000 && msrgate revoke job");
    assert_int_equal(inspect(0, 0x20e), 0x1000);
    assert_says(2, "msrgate grant job --user carol --profile outer", "unknown profile 'outer'");
}

#define files_test(name) cmocka_unit_test_setup_teardown(name, set_up, leave_no_files)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        files_test(test_one_bad_drop_in_leaves_the_policy_in_force),
        files_test(test_conditions_go_by_this_node),
        files_test(test_the_next_apply_picks_an_optional_account_up),
        files_test(test_a_directory_that_hangs_does_not_hang_load),
        files_test(test_a_job_gets_a_site_profile_as_it_was_applied),
    };

    return run_guest_tests(argc, argv, tests);
}

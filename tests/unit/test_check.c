/* `msrgate check`, run as a user runs it. */
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <json-c/json.h>

#define CHECK "check --cpu GenuineIntel-6-55 "
#define HEAD "version: 1\ngrants:\n- group: 4242\n  registers:\n"

static void assert_json(const char *text, const char *pointer, const char *expected)
{
    struct json_object *root = json_tokener_parse(text), *found = NULL;

    assert_int_equal(json_pointer_get(root, pointer, &found), 0);
    assert_string_equal(json_object_get_string(found), expected);
    json_object_put(root);
}

static void the_table_shows_the_version_1_policy(void **state)
{
    struct run run = run_msrgate(CHECK "--policy fixtures/policy-v1.yaml");

    (void)state;
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "valid for GenuineIntel-6-55");
    assert_contains(run.out, "group 4242, on all CPUs");
    assert_contains(run.out, "IA32_PERFEVTSEL0");
    assert_contains(run.out, "profile energy");
    assert_contains(run.out, "user 4243, on CPUs 0-3,8: 6 rules");
    assert_contains(run.out, "fixtures/policy-v1.allowlist:3\n              unsafe: ");
    assert_contains(run.out,
                    "others keep, set 0x8000, bits 0-14 in 500..1200, bits 17-23 in 0..10");
    assert_contains(run.out, "user 4244 is exempt");
    assert_contains(run.out, "monitor probing: lockout at 100 matches within 10s\n"
                             "  verdict  refused\n  msr      0xc0000000 under mask 0xffff0000\n");
    assert_contains(run.out, "then-writing (disabled): signal 10 at 1 match after probing");
}

static void json_shows_the_version_1_policy(void **state)
{
    static const char *const expected[][2] = {
        {"/model", "GenuineIntel-6-55"},
        {"/grants/0/kind", "group"},
        {"/grants/1/id", "4243"},
        {"/grants/1/cpus", "0-3,8"},
        {"/grants/1/rules/0/writable", "false"},
        {"/grants/1/rules/3/bounds/0/max", "0x18"},
        {"/grants/1/rules/4/others", "zero"},
        {"/grants/1/rules/5/msr", "0x610"},
        {"/grants/1/rules/5/line", "13"},
        {"/grants/1/rules/5/write", "0xffffff00ffffff"},
        {"/monitors/1/match/op", "write"},
        {"/monitors/1/match/msr/value", "0x610"},
        {"/monitors/1/after", "probing"},
        {"/exempt/0/id", "4244"},
    };
    struct run run = run_msrgate(CHECK "--policy fixtures/policy-v1.yaml --json");

    (void)state;
    assert_int_equal(run.status, 0);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_json(run.out, expected[i][0], expected[i][1]);
}

static void a_group_needs_no_file(void **state)
{
    struct run run = run_msrgate(CHECK "--group 4242");

    (void)state;
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "group 4242, on all CPUs");
    assert_contains(run.out, "profile monitor");
    assert_null(strstr(run.out, "profile energy"));
}

static void another_machine_may_have_other_groups(void **state)
{
    struct run run = run_msrgate(CHECK "--group no-such-group");

    (void)state;
    assert_int_equal(run.status, 0);
    assert_contains(run.err, "warning");
    assert_contains(run.out, "group no-such-group, on all CPUs");
}

static void bad_input_exits_2_and_prints_no_rules(void **state)
{
    static const char *const cases[][2] = {
        {CHECK "--policy absent.yaml", "absent.yaml: error: cannot read it"},
        {CHECK "--policy .", "Is a directory"},
        {CHECK "--policy /dev/zero", "larger than the limit"},
        {CHECK "--policy typo.yaml", "typo.yaml:5: error: unknown key 'wrte'"},
        {CHECK "--policy danger.yaml", "danger.yaml:5: error: "},
        {"check --group no-such-group", "no-such-group"},
        {CHECK "--group 1 --policy typo.yaml", "not both"},
        {CHECK "--group 1 --json --allowlist", "not both"},
    };

    (void)state;
    scratch_write("typo.yaml", HEAD "  - {msr: 0x10, wrte: 1}\n");
    scratch_write("danger.yaml", HEAD "  - {msr: 0xc0000082}\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = run_msrgate(cases[i][0]);

        assert_int_equal(run.status, 2);
        assert_contains(run.err, cases[i][1]);
        assert_string_equal(run.out, "");
    }
}

static void an_allowlist_is_narrowed_and_says_so(void **state)
{
    (void)state;
    scratch_write("p.yaml", HEAD
                  "  - {msr: 0x5001, write: 0xff, bounds: [{bits: 0-7, max: 9}], unsafe: true}\n"
                  "  - {msr: 0x5002, write: 0xff, set: 1, unsafe: true}\n"
                  "  - {msr: 0x5003, write: 0, unsafe: true}\n"
                  "  - {msr: 0x5004, write: 0x3, unsafe: true}\n"
                  "- user: 4243\n  cpus: 1\n  registers:\n"
                  "  - {msr: 0x5004, write: 0xf0, unsafe: true}\n"
                  "monitors: [{name: m}]\n");

    struct run run = run_msrgate(CHECK "--policy p.yaml --allowlist");

    assert_int_equal(run.status, 0);
    assert_contains(
        run.out, "0x00005001 0x0000000000000000\n#   left out: a write within bounds\n"
                 "0x00005002 0x0000000000000000\n#   left out: a write with bits that must be set\n"
                 "0x00005003 0x0000000000000000\n#   left out: a write of one value alone\n"
                 "0x00005004 0x00000000000000F0\n#   left out: a second write mask\n");
    assert_contains(run.err, "cannot express a write within bounds; left out for 0x5001");
    assert_contains(run.err, "every user gets every grant");
    assert_contains(run.err, "every rule holds on every CPU");
    assert_contains(run.err, "where the policy wants zero");
    assert_contains(run.err, "no monitors");

    scratch_write("p.yaml", "version: 1\n");
    assert_int_equal(run_msrgate(CHECK "--policy p.yaml --allowlist").status, 1);
}

static void an_allowlist_leaves_out_writes_whose_bounds_only_loading_can_read(void **state)
{
    (void)state;
    scratch_write("p.yaml", "version: 1\ngrants: [{group: 4242, profiles: [power]}]\n");

    struct run run = run_msrgate(CHECK "--policy p.yaml --allowlist");

    assert_int_equal(run.status, 0);
    assert_contains(run.out, "0x00000610 0x0000000000000000 # MSR_PKG_POWER_LIMIT\n"
                             "#   left out: a write within bounds\n");
    assert_contains(run.out, "0x000001B0 0x000000000000000F # IA32_ENERGY_PERF_BIAS\n");
}

static void an_allowlist_reads_back_the_same(void **state)
{
    AUTO_FREE char *first = xstrdup(run_msrgate(CHECK "--group 4242 --allowlist").out);

    (void)state;
    scratch_write("list", first);
    scratch_write("p.yaml", "version: 1\ngrants: [{group: 4242, allowlist: list, unsafe: true}]\n");

    struct run second = run_msrgate(CHECK "--policy p.yaml --allowlist");

    assert_int_equal(second.status, 0);
    assert_contains(second.out, "0x000000E7 0x0000000000000000 # IA32_MPERF\n");
    assert_string_equal(strstr(second.out, "\n0x"), strstr(first, "\n0x"));
}

static void there_is_room_for_64_grants_of_4096_rules(void **state)
{
    AUTO_FCLOSE FILE *yaml = fopen("p.yaml", "w");

    (void)state;
    fputs("version: 1\ngrants:\n", yaml);
    for (unsigned grant = 1; grant <= 64; grant++) {
        fprintf(yaml, "- group: %u\n  registers:\n", grant);
        for (unsigned rule = 0; rule < 4096; rule++)
            fprintf(yaml, "  - {msr: %u, write: %u, unsafe: true}\n", 0x100000 + rule, grant);
    }
    fflush(yaml);

    struct run run = run_msrgate(CHECK "--policy p.yaml --allowlist");

    assert_int_equal(run.status, 0);
    assert_contains(run.out, "0x00100FFF 0x000000000000003F");
    assert_contains(run.err, "larger than the 131072 bytes that msr-safe takes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_shows_the_version_1_policy),
        cmocka_unit_test(json_shows_the_version_1_policy),
        cmocka_unit_test(a_group_needs_no_file),
        cmocka_unit_test(another_machine_may_have_other_groups),
        cmocka_unit_test(bad_input_exits_2_and_prints_no_rules),
        cmocka_unit_test(an_allowlist_is_narrowed_and_says_so),
        cmocka_unit_test(an_allowlist_leaves_out_writes_whose_bounds_only_loading_can_read),
        cmocka_unit_test(an_allowlist_reads_back_the_same),
        cmocka_unit_test(there_is_room_for_64_grants_of_4096_rules),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

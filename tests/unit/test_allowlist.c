/* msr-safe's allowlists. */
#include "policy/allowlist.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

static const char *messages;

static int parse(const char *text, struct policy_rule **rules, size_t *count)
{
    capture_start();
    int status = allowlist_parse("a", text, strlen(text), rules, count);

    messages = capture_end();
    return status;
}

static void zero_is_read_only_and_other_bits_are_kept(void **state)
{
    static const char *const forms[][2] = {
        {"# MSR # Mask\n0x00000010 0x0000000000000000 # \"TSC\"\n0x000001A6 0x00ff\n", ""},
        {"\357\273\277#\r\n\t0X10\t0\r\n0x1a6  0xFF# caf\351", ""},
        {"\n16 0\n422 255\n0x10 0x0\n", ""},
        {"\n020 00\n0x1a6 0377\n", "a:2: warning: 020 is octal to msr-safe, and so read as 0x10"},
        {"\n0x10 0\n0x1a6\n0xff\n", "a:3: warning: the mask of 0x1a6 is taken from line 4"},
        {"\n\n0x1a6 0xff 0x10 0", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        AUTO_FREE struct policy_rule *rules = NULL;
        size_t count = 0;

        assert_int_equal(parse(forms[i][0], &rules, &count), 0);
        assert_contains(messages, forms[i][1]);
        assert_int_equal(!*messages, !*forms[i][1]);
        assert_int_equal(count, 2);
        assert_true(rules[0].reg.msr == 0x10 && !rules[0].writable);
        assert_true(rules[1].reg.msr == 0x1a6 && rules[1].write == 0xff && rules[1].line == 3);
        assert_true(rules[1].writable && rules[1].keep && !rules[1].unsafe);
    }
}

static void faults_name_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "a: error: no active entry"},
        {"# 0x10 0x0\n\n", "a: error: no active entry"},
        {"0x10 1\n0x11 0\n16 2\n", "a:3: error: 0x10 has the mask 0x2 here, but 0x1 on line 1"},
        {"0x10 0\n0x11\n", "a:2: error: the register 0x11 has no mask"},
        {"0x10 # TSC\n0x11 0\n", "a:1: error: the register 0x10 has no mask"},
        {"0x100000010 0\n", "a:1: error: the register 0x100000010 is wider than 32 bits"},
        {"0x10 0x10000000000000000\n", "is wider than 64 bits"},
        {"0x10 -1\n", "the mask '-1' is not a number"},
        {"0x10 0x\n", "the mask '0x' is not a number"},
        {"0x10 089\n", "the mask '089' is not a number"},
        {"1A6 0\n", "the register '1A6' is not a number"},
        {"0x10,0x0\n0x11 0\n", "a:1: error: the register '0x10,0x0' is not a number"},
        {"0x10 0\n# note\r0x11 1\n", "a:2: error: a hidden line break"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct policy_rule *rules = NULL;
        size_t count = 0;

        assert_int_equal(parse(cases[i][0], &rules, &count), BAD_INPUT);
        assert_contains(messages, cases[i][1]);
        assert_string_equal(strchr(messages, '\n'), "\n");
        assert_null(rules);
    }
}

static int read_policy(void)
{
    AUTO(policy_free) struct policy policy = {0};

    capture_start();
    int status = policy_read("p.yaml", TRUST_ANY_FILE, &policy);

    messages = capture_end();
    return status;
}

static int read_grants_of_4096_rules(unsigned grant_count, const char *last_line)
{
    AUTO_FCLOSE FILE *list = fopen("list", "w");
    AUTO_FCLOSE FILE *yaml = fopen("p.yaml", "w");

    for (unsigned i = 0; i < 4096; i++)
        fprintf(list, "%u 0\n", i);
    fputs("version: 1\ngrants:\n", yaml);
    for (unsigned i = 0; i < grant_count; i++)
        fprintf(yaml, "- {group: %u, allowlist: list}\n", i);
    fputs(last_line, yaml);
    fflush(NULL);
    return read_policy();
}

static void one_list_named_often_cannot_exhaust_memory(void **state)
{
    (void)state;
    assert_int_equal(read_grants_of_4096_rules(128, ""), 0);
    assert_int_equal(read_grants_of_4096_rules(128, "- {user: u, registers: [{msr: 1}]}"),
                     BAD_INPUT);
    assert_contains(messages, "past the limit of 524288 rules");
    assert_int_equal(read_grants_of_4096_rules(MAX_GRANTS, ""), BAD_INPUT);
    assert_contains(messages, "p.yaml:131: error: this grant takes the policy past the limit");
}

static int read_list_of_size(int size)
{
    AUTO_FREE char *list = xasprintf("%*s", size, "0x10 0\n");

    scratch_write("list", list);
    scratch_write("p.yaml", "version: 1\ngrants: [{group: g, allowlist: list}]\n");
    return read_policy();
}

static void a_list_holds_one_mebibyte(void **state)
{
    (void)state;
    assert_int_equal(read_list_of_size(1 << 20), 0);
    assert_int_equal(read_list_of_size((1 << 20) + 1), BAD_INPUT);
    assert_contains(messages, "list: error: larger than the limit of 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zero_is_read_only_and_other_bits_are_kept),
        cmocka_unit_test(faults_name_their_line),
        cmocka_unit_test(one_list_named_often_cannot_exhaust_memory),
        cmocka_unit_test(a_list_holds_one_mebibyte),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

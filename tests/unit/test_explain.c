/* `msrgate explain`, run as a user runs it. */
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

static const char policy[] =
    "version: 1\n"
    "grants:\n"
    "- group: 4242\n"
    "  profiles: [monitor]\n"
    "  registers:\n"
    "  - {msr: 0x5001, write: 0x0f, unsafe: true}\n"
    "  - {msr: 0x5001, write: 0xf0, unsafe: true}\n"
    "  - {msr: 0x5002, write: 0x1ff, set: 0x100, bounds: [{bits: 0-7, min: 5, max: 9}], unsafe: "
    "true}\n"
    "  - {msr: 0x5003, write: 0xff, others: keep, bounds: [{bits: 0-7, max: 9}], unsafe: true}\n"
    "  - {msr: 0x5004, write: 0xff, others: keep, unsafe: true}\n"
    "  - {msr: 0x5004, write: 0x0f, unsafe: true}\n"
    "- {user: 4243, cpus: 2-3, registers: [{msr: 0x10}]}\n"
    "- {group: daemon, registers: [{msr: 0x10}]}\n"
    "exempt: [4244]\n";

struct example {
    const char *arguments;
    int status;
    const char *said; /* on stderr for status 2 */
};

static void assert_examples(const struct example *examples, size_t count)
{
    scratch_write("p.yaml", policy);
    for (const struct example *example = examples; example < examples + count; example++) {
        AUTO_FREE char *arguments =
            xasprintf("explain --policy p.yaml --cpu GenuineIntel-6-55 %s", example->arguments);
        struct run run = run_msrgate(arguments);

        if (run.status != example->status)
            fail_msg("%s exits %d: %s%s", example->arguments, run.status, run.out, run.err);
        assert_contains(run.status == 2 ? run.err : run.out, example->said);
    }
}

static void the_verdict_comes_with_its_rule_and_bits(void **state)
{
    static const struct example examples[] = {
        {"--group 4242 read ia32_aperf", 0, "allowed: read of IA32_APERF (0xe8) on CPU 0"},
        {"--group 4242 write 0x186 0x4100c0", 0,
         "(profile monitor)\n  grant: group 4242 (p.yaml:3)"},
        {"--group 4242 write 0x186 0x5100c0", 1, "bit 20, INT"},
        {"--group 4242 write 0x186 0x5100c0 --json", 1, "\"bits\":\"0x100000\""},
        {"--group 4242 write 0xe8 0 --json", 1, "\"verdict\":\"refused\",\"reason\":\"read-only\""},
        {"--group 4242 read 0xc0000082 --json", 1, "\"reason\":\"unlisted\""},
        {"--group 4242 write 0x5001 0x0f", 0, "rule:  write 0xf (p.yaml:6)"},
        {"--group 4242 write 0x5001 0xf0", 0, "rule:  write 0xf0 (p.yaml:7)"},
        {"--group 4242 write 0x5001 0xff", 1, "refused: write of 0xff to 0x5001"},
        {"--group 4242 write 0x5002 0x104", 1, "refused"},
        {"--group 4242 write 0x5002 0x105", 0, "allowed"},
        {"--group 4242 write 0x5002 0x109", 0, "allowed"},
        {"--group 4242 write 0x5002 0x10a --json", 1,
         "\"bits\":\"0xff\",\"min\":\"0x5\",\"max\":\"0x9\""},
        {"--group 4242 write 0x5002 0x009 --json", 1, "\"bits\":\"0x100\""},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples));
}

static void unknown_kept_bits_give_a_condition(void **state)
{
    static const struct example examples[] = {
        {"--group 4242 write 0x5003 0x1209", 1,
         "conditional: write of 0x1209 to 0x5003 on CPU 0\n"
         "  why:   allowed if the register's bits 0xffffffffffffff00 are 0x1200"},
        {"--group 4242 write 0x5003 0x1209 --json", 1,
         "\"condition\":{\"mask\":\"0xffffffffffffff00\",\"value\":\"0x1200\"}"},
        {"--group 4242 write 0x5003 0x120a", 1, "refused"},
        {"--group 4242 write 0x5004 0x0f", 0, "(p.yaml:11)"},
        {"--group 4242 write 0x5004 0x1f", 1, "conditional"},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples));
}

static void the_asker_and_the_cpu_count(void **state)
{
    static const struct example examples[] = {
        {"--user 4243 --on 2 read 0x10", 0, "grant: user 4243 (p.yaml:12)"},
        {"--user 4243 --on 4 read 0x10", 1, "granted only on CPUs 2-3"},
        {"--group 4243 --on 2 read 0x10", 1, "refused"},
        {"--user 4242 read 0xe8", 1, "refused"},
        {"--user daemon read 0x10", 0, "grant: group daemon"},
        {"--user root write 0xc0000082 0", 0, "root is not confined"},
        {"--group 0 read 0xc0000082", 1, "refused"},
        {"--user 4244 read 0xc0000082", 0, "holds CAP_SYS_RAWIO"},
        {"--user 4244 read 0xc0000082 --json", 0, "\"reason\":\"exempt\""},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples));
}

static void bad_questions_exit_2(void **state)
{
    static const struct example examples[] = {
        {"read 0x10", 2, "either --group or --user"},
        {"--group 1 --user 1 read 0x10", 2, "either --group or --user"},
        {"--user no-such-user read 0x10", 2, "no user is named"},
        {"--group 1 write 0x10", 2, "`write MSR VALUE`"},
        {"--group 1 read 0x10 1", 2, "`read MSR`"},
        {"--group 1 peek 0x10", 2, "`read MSR`"},
        {"--group 1 read IA32_APREF", 2, "did you mean 'IA32_APERF'"},
        {"--group 1 read 0x100000010", 2, "0x100000010"},
        {"--group 1 read 0610", 2, "leading zeros"},
        {"--group 1 write 0x10 0x10000000000000000", 2, "at most 64 bits"},
        {"--group 1 --on 4096 read 0x10", 2, "--on takes one CPU"},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdict_comes_with_its_rule_and_bits),
        cmocka_unit_test(unknown_kept_bits_give_a_condition),
        cmocka_unit_test(the_asker_and_the_cpu_count),
        cmocka_unit_test(bad_questions_exit_2),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

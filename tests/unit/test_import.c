/* `msrgate import`. */
#include "compile/image.h"
#include "compile/pmu.h"
#include "report/inspection.h"
#include "tests/unit/scratch.h"
#include "tools/import/import.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <inttypes.h>
#include <sys/stat.h>

#define GROUP 4242

static uint64_t random_word(void)
{
    return (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
}

static uint32_t random_register(void)
{
    const struct catalog *catalog = catalog_get();

    if (lrand48() % 4)
        return catalog->registers[(size_t)lrand48() % catalog->register_count].msr;
    return lrand48() % 2 ? (uint32_t)lrand48() % 0x1000 : (uint32_t)mrand48();
}

struct entry {
    uint32_t msr;
    uint64_t mask;
};

struct list {
    struct entry entries[80];
    size_t count;
};

static const struct entry *entry_for(const struct list *list, uint32_t msr)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->entries[i].msr == msr)
            return &list->entries[i];
    }
    return NULL;
}

static struct list write_random_list(const char *path)
{
    static const char *const remarks[] = {"", " # \"NAME\"", " # a: {b}, 'c' # d",
                                          " #\x1b[2J \xe9"};
    AUTO_FCLOSE FILE *file = fopen(path, "w");
    struct list list = {.entries = {{0x10, 0}}, .count = 1};

    fputs("0x10 0\n", file);
    while (list.count < COUNT_OF(list.entries)) {
        const uint64_t masks[] = {0, UINT64_MAX, random_word(), 1ULL << lrand48() % 64};
        const struct entry entry = {random_register(), masks[lrand48() % 4]};

        if (entry_for(&list, entry.msr))
            continue;
        list.entries[list.count++] = entry;
        fprintf(file, "0x%08" PRIX32 " 0x%016" PRIX64 "%s\n", entry.msr, entry.mask,
                remarks[lrand48() % 4]);
    }
    return list;
}

/* Returns what compiling the imported policy printed. */
static const char *import_and_compile(const struct import_request *request, const char *cpu,
                                      struct inspection *inspection)
{
    AUTO(policy_free) struct policy policy = {0};
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *stream = xopen_memstream(&text, &size);

    capture_start();
    int status = import_policy(request, stream);

    capture_end();
    fclose(stream);
    assert_int_equal(status, 0);
    assert_int_equal(policy_parse("imported", text, size, &policy), 0);
    capture_start();
    status = inspection_open(&policy, cpu, RESOLVE_TO_INSPECT, inspection);

    const char *messages = capture_end();

    assert_int_equal(status, 0);
    return messages;
}

/* With every register at zero, msr-safe's merge gives the value's bits within the mask. The policy
 * must take exactly the values that a merge can give. */
static void assert_allows_exactly(const struct plan *compiled, const struct list *list)
{
    struct plan_kept zeroes[COUNT_OF(list->entries)];
    struct plan plan = *compiled;
    const struct identity member = {1000, (uint32_t[]){GROUP}, 1, "", false};

    for (size_t i = 0; i < list->count; i++)
        zeroes[i] = (struct plan_kept){.msr = list->entries[i].msr};
    plan.kept = zeroes;
    plan.kept_count = list->count;

    AUTO(image_free) struct image image = image_build(&plan, 1, 1);

    assert_int_equal(plan.rule_count, list->count);
    for (size_t i = 0; i < 2 * list->count; i++) {
        const uint32_t msr = i < list->count ? list->entries[i].msr : random_register();
        const struct entry *entry = entry_for(list, msr);
        struct question question = {&member, OP_READ, 0, msr, 0};

        assert_int_equal(!image_decide(&image, &plan, &question).verdict.reason, entry != NULL);
        question.operation = OP_WRITE;
        for (unsigned bit = 0; bit <= 64; bit++) {
            const uint64_t mask = entry ? entry->mask : 0;

            question.value = bit < 64 ? 1ULL << bit : mask;
            assert_int_equal(!image_decide(&image, &plan, &question).verdict.reason,
                             mask && !(question.value & ~mask));
        }
    }
}

static const struct {
    const char *file, *cpu;
} models[] = {
    {"al_06_55", "GenuineIntel-6-55"}, {"al_062d", "GenuineIntel-6-2D"},
    {"wl_0657", "GenuineIntel-6-57"},  {"al_19_1", "AuthenticAMD-25-1"},
    {"al_1921", "AuthenticAMD-25-21"}, {"al_18_0", "HygonGenuine-24-0"},
    {"AL_06_8F", "GenuineIntel-6-8F"}, {"al_06_97", "GenuineIntel-6-97"},
    {"al_06_02", "GenuineIntel-6-2"},
};

static void the_policy_allows_exactly_what_the_list_did(void **state)
{
    (void)state;
    srand48(17);
    for (size_t round = 0; round < 3 * COUNT_OF(models); round++) {
        AUTO(inspection_close) struct inspection inspection = {0};
        const char *path = models[round % COUNT_OF(models)].file;
        const struct list list = write_random_list(path);

        import_and_compile(&(struct import_request){.path = path, .group = "4242"},
                           models[round % COUNT_OF(models)].cpu, &inspection);
        assert_allows_exactly(&inspection.plan, &list);
    }
}

static void dropping_only_narrows_and_leaves_no_finding(void **state)
{
    (void)state;
    srand48(18);
    for (size_t round = 0; round < 3 * COUNT_OF(models); round++) {
        AUTO(inspection_close) struct inspection inspection = {0};
        const char *path = models[round % COUNT_OF(models)].file;
        const struct list list = write_random_list(path);
        const char *messages =
            import_and_compile(&(struct import_request){path, "4242", NULL, true},
                               models[round % COUNT_OF(models)].cpu, &inspection);

        assert_null(strstr(messages, "unsafe"));
        assert_true(inspection.plan.rule_count > 0);
        for (size_t i = 0; i < inspection.plan.rule_count; i++) {
            const struct plan_rule *rule = &inspection.plan.rules[i];
            const struct entry *entry = entry_for(&list, rule->msr);

            assert_true(entry && !(rule->write & ~entry->mask));
            assert_int_equal(rule->writable, rule->write != 0);
            assert_false(rule->write & never_kept_bits(rule->role));
        }
    }
}

#define HAZARDS "0x186 0xffffffff\n0x1a0 0x1\n0x611 0\n0xc0000082 0\n0x17 0 # PLATFORM\n"

static void registers_get_names_and_hazards_comments(void **state)
{
    (void)state;
    scratch_write("al_06_55", HAZARDS);

    struct run run = run_msrgate("import al_06_55");

    assert_int_equal(run.status, 0);
    assert_contains(run.out, "  - group: 'msr'\n    when: {cpu: GenuineIntel-6-55}\n");
    assert_contains(
        run.out,
        "# DANGER: bit 20, INT: would raise interrupts\n"
        "      - {msr: IA32_PERFEVTSEL0, write: 0xffffffff, others: keep, unsafe: true}\n");
    assert_contains(run.out, "(CVE-2020-8694)\n      - {msr: MSR_PKG_ENERGY_STATUS}\n");
    assert_contains(run.out, "- {msr: 0x17} # PLATFORM\n");
    assert_contains(run.err, "al_06_55: warning: of its 5 entries, 3 can expose");
    assert_contains(run_msrgate("import al_06_55 --cpu GenuineIntel-6-3F --group \"a'b: c\"").out,
                    "group: 'a''b: c'\n    when: {cpu: GenuineIntel-6-3F}");
}

static void each_change_is_listed(void **state)
{
    (void)state;
    scratch_write("al_06_55", HAZARDS);

    struct run run = run_msrgate("import al_06_55 --drop-dangerous --group 0 -o clean.yaml");

    assert_true(run.status == 0 && !*run.out);
    assert_contains(run.err, "al_06_55:1: note: narrowed IA32_PERFEVTSEL0 (0x186) from 0xffffffff "
                             "to 0xffe7ffff: bit 20");
    assert_contains(run.err, "al_06_55:2: note: made IA32_MISC_ENABLE (0x1a0) read-only: writing");
    assert_contains(run.err, "al_06_55:3: note: left out MSR_PKG_ENERGY_STATUS (0x611): reading");
    assert_contains(run.err, "al_06_55:4: note: left out IA32_LSTAR");
    assert_int_equal(run_msrgate("check --strict --cpu GenuineIntel-6-55 clean.yaml").status, 0);
}

static void a_directory_gives_a_grant_for_each_model(void **state)
{
    (void)state;
    assert_int_equal(mkdir("lists", 0755), 0);
    assert_contains(run_msrgate("import lists").err, "lists: error: it has no file named al_*");
    scratch_write("lists/al_06_8F", "# 0x10 0\n\n");
    assert_int_equal(run_msrgate("import lists").status, 2);
    scratch_write("lists/al_0655", "0x10 0\n");
    scratch_write("lists/al_19_21", "0xe7 0\n");
    scratch_write("lists/al_06_3F.rpmsave", "0xe8 0\n");
    scratch_write("lists/README", "words\n");

    struct run run = run_msrgate("import lists/");

    assert_int_equal(run.status, 0);
    assert_contains(
        run.out, "GenuineIntel-6-55}\n    registers:\n      - {msr: IA32_TIME_STAMP_COUNTER}\n\n");
    assert_contains(run.out, "AuthenticAMD-25-21}\n    registers:\n      - {msr: IA32_MPERF}\n");
    assert_contains(run.err, "lists/al_06_8F: warning: it allows nothing: every line is blank");
    assert_contains(run.err, "lists/al_06_3F.rpmsave: warning: left out: its name");
    scratch_write("lists/al_06_55", "0xe8 0\n");
    scratch_write("lists/al_06_6A", "0xe8 0\n0x10 zero\n");
    run = run_msrgate("import lists");
    assert_int_equal(run.status, 1);
    assert_contains(run.err, "error: an earlier file is for GenuineIntel-6-55 too");
    assert_contains(run.err, "lists/al_06_6A:2: error: the mask 'zero' is not a number");
    assert_true(strstr(run.out, "MPERF") && !strstr(run.out, "6-6A"));
    assert_int_equal(run_msrgate("import lists --cpu GenuineIntel-6-55").status, 2);
}

static void a_faulty_list_writes_nothing(void **state)
{
    (void)state;
    scratch_write("faulty", "0x10 0\n0x10 1\n");

    struct run run = run_msrgate("import faulty --cpu GenuineIntel-6-55 -o never.yaml");

    assert_true(run.status == 2 && access("never.yaml", F_OK) != 0);
    assert_contains(run.err, "faulty:2: error: 0x10 has the mask 0x1 here");
    assert_contains(run_msrgate("import absent").err, "absent: error: cannot read it");
    assert_int_equal(run_msrgate("import al_06_55 --group 'a\nb'").status, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_policy_allows_exactly_what_the_list_did),
        cmocka_unit_test(dropping_only_narrows_and_leaves_no_finding),
        cmocka_unit_test(registers_get_names_and_hazards_comments),
        cmocka_unit_test(each_change_is_listed),
        cmocka_unit_test(a_directory_gives_a_grant_for_each_model),
        cmocka_unit_test(a_faulty_list_writes_nothing),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

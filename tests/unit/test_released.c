/* A policy that the first release loaded still loads, on every model, and keeps its rules.
 * tests/fixtures/linter-v1.txt records what that release answered. */
#include "compile/lint.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define HEAD "version: 1\ngrants:\n- group: 7\n  registers:"
#define MAX_WORDS 1024

/* Every word of the fixture, with the first word of its line. */
static struct entry {
    char key[64], text[64];
} words[MAX_WORDS];
static size_t word_count;

static int read_fixture(void **state)
{
    FILE *file = scratch_enter(state) ? NULL : fopen("fixtures/linter-v1.txt", "r");
    char line[256];

    while (file && fgets(line, sizeof(line), file)) {
        char *rest = line;
        const char *key = strsep(&rest, " "), *text;

        while (*key != '#' && word_count < MAX_WORDS && (text = strsep(&rest, " \n")) && *text) {
            snprintf(words[word_count].key, sizeof(words->key), "%.63s", key);
            snprintf(words[word_count++].text, sizeof(words->text), "%.63s", text);
        }
    }
    return !file || fclose(file) || word_count == MAX_WORDS;
}

static bool is_name(const struct entry *word)
{
    return *word->key == '1' || *word->key == '.';
}

static bool was_refused(const char *access, uint32_t msr)
{
    for (const struct entry *word = words; word < words + word_count; word++) {
        char *end;

        if (strcmp(word->key, access) != 0)
            continue;
        unsigned long first = strtoul(word->text, &end, 16);

        if (msr >= first && msr <= (*end ? strtoul(end + 1, NULL, 16) : first))
            return true;
    }
    return false;
}

/* The fixture covers these. The other ranges that the release refused, it refused whole. */
static bool is_recorded(uint32_t msr)
{
    return msr < 0x2000 || (msr >= 0xc0000000 && msr < 0xc0000600) ||
           (msr >= 0xc0010000 && msr < 0xc0010900) || (msr >= 0xc0011000 && msr < 0xc0011110);
}

static void assert_no_new_error_at(uint32_t msr)
{
    for (int writable = 0; writable < 2; writable++) {
        const struct plan_rule rule = {
            .msr = msr, .writable = (uint8_t)writable, .write = writable ? UINT64_MAX : 0};
        AUTO_FREE char *danger = describe_danger(resolved.machine, &rule);

        if (danger && !was_refused(writable ? "write" : "read", msr))
            fail_msg("0x%x has become an error: %s", msr, danger);
    }
}

static void no_address_has_become_an_error(void **state)
{
    (void)state;
    static const uint32_t refused_whole[][2] = {{0x40000000, 0x40001fff},
                                                {0x4b564d00, 0x4b564dff},
                                                {0xc0002000, 0xc0002fff},
                                                {0xc001f000, 0xc001f000}};
    const struct catalog *catalog = catalog_get();

    for (const struct entry *model = words; model < words + word_count; model++) {
        if (strcmp(model->key, "model") != 0)
            continue;
        resolve_machine(model->text);
        for (size_t i = 0; i < catalog->register_count; i++)
            assert_no_new_error_at(catalog->registers[i].msr);
        for (const struct danger *danger = catalog->dangers;
             danger < catalog->dangers + catalog->danger_count; danger++) {
            bool whole = false;

            for (size_t i = 0; i < COUNT_OF(refused_whole); i++)
                whole |=
                    danger->first >= refused_whole[i][0] && danger->last <= refused_whole[i][1];
            if (whole || !danger->is_error)
                continue;
            assert_true(is_recorded(danger->first) && is_recorded(danger->last));
            assert_no_new_error_at(danger->first);
            assert_no_new_error_at(danger->last - (danger->last - danger->first) % danger->step);
        }
    }
}

/* Loads one rule for each name that has this mark in the model's column. */
static size_t load_names(const char *cpu_id, size_t column, char mark, const char *keys)
{
    AUTO_FREE char *policy = xstrdup(HEAD);
    size_t count = 0;

    for (const struct entry *word = words; word < words + word_count; word++) {
        if (is_name(word) && word->key[column] == mark) {
            xappend(&policy, "\n", "  - {msr: %s, %s}", word->text, keys);
            count++;
        }
    }
    if (resolve_text(cpu_id, RESOLVE_TO_ENFORCE, policy))
        fail_msg("%s: %.300s", cpu_id, strstr(resolved.messages, "error"));
    return count;
}

/* The release left these rules out before it looked at them, so anything in them was accepted. */
static void assert_absent_names_load(const char *cpu_id, size_t column)
{
    load_names(cpu_id, column, '.', "write: 0xffffffffffffffff");
    for (size_t i = 0; i < resolved.plan.rule_count; i++) {
        AUTO_FREE char *danger = describe_danger(resolved.machine, &resolved.plan.rules[i]);

        assert_null(danger);
    }
    load_names(cpu_id, column, '.', "write: 0x7fff, bounds: [{bits: 0-14, max: 150W}]");
}

static void a_named_rule_applies_or_says_that_it_does_not(void **state)
{
    (void)state;
    size_t column = 0, lost = 0;

    for (const struct entry *model = words; model < words + word_count; model++) {
        if (strcmp(model->key, "model") != 0)
            continue;
        assert_absent_names_load(model->text, column);
        size_t count = load_names(model->text, column++, '1', "write: 1, unsafe: true");
        size_t warned = 0;

        for (const char *at = resolved.messages; (at = strstr(at, "the rule is left out")); at++)
            warned++;
        assert_int_equal(resolved.plan.rule_count + warned, count);
        lost += warned;
    }
    assert_true(column > 40);
    /* Registers that --cpu used to show and the CPU lacks: 27 on Arrow Lake-H, 6 on Lightning
     * Mountain, the energy bias on Goldmont, and the 3 of CPPC on each of two kinds of Zen 3. */
    assert_int_equal(lost, 27 + 6 + 1 + 3 + 3);
}

static void every_model_that_the_release_lacked_says_so(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_get();
    size_t without_added_all = 0;

    for (size_t i = 0; i < catalog->model_count; i++) {
        for (size_t number = 0; number < COUNT_OF(catalog->models[i].numbers); number++)
            without_added_all += catalog->models[i].numbers[number] &&
                                 catalog->models[i].released.general == UINT32_MAX;
    }
    assert_int_equal(without_added_all, 501);
}

static void a_policy_that_hygon_loaded_as_an_unknown_cpu_loads(void **state)
{
    (void)state;
    const char *policy =
        HEAD "\n  - {msr: AMD_HWCR, write: 0xffff}\n  - {msr: AMD_PERF_CTL0, write: 0xff}";

    assert_int_equal(resolve_text("HygonGenuine-24-1", RESOLVE_TO_ENFORCE, policy), 0);
    assert_contains(resolved.messages, "p:5: warning: AMD_HWCR (0xc0010015): writing would");
    assert_contains(resolved.messages, "p:5: warning: the rule for AMD_HWCR is left out");
    assert_int_equal(access_on(0, 0xc0010015), UNLISTED);
    assert_int_equal(access_on(0, 0xc0010200), 0xff);
    assert_int_not_equal(resolve_text("AuthenticAMD-25-1", RESOLVE_TO_ENFORCE, policy), 0);
    assert_int_not_equal(
        resolve_text("HygonGenuine-24-1", RESOLVE_TO_ENFORCE, HEAD " [{msr: LSTAR}]"), 0);
    assert_int_not_equal(resolve_text("HygonGenuine-24-1", RESOLVE_TO_ENFORCE,
                                      HEAD " [{msr: 0xc0010015, write: 1}]"),
                         0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_address_has_become_an_error),
        cmocka_unit_test(a_named_rule_applies_or_says_that_it_does_not),
        cmocka_unit_test(every_model_that_the_release_lacked_says_so),
        cmocka_unit_test(a_policy_that_hygon_loaded_as_an_unknown_cpu_loads),
    };

    return cmocka_run_group_tests(tests, read_fixture, scratch_leave);
}

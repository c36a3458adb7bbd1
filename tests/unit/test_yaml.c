/* The YAML subset, and the ways in which editors save it. */
#include "policy/yaml.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"
#include "util/suggest.h"

#include <fcntl.h>

static void assert_refused(const char *data, size_t size, const char *message)
{
    struct node root = {0};

    capture_start();
    int status = tree_parse("f", data, size, &root);
    const char *messages = capture_end();

    assert_int_equal(status, BAD_INPUT);
    assert_contains(messages, message);
    assert_null(root.children);
}

/* Whatever its spelling, the text must say: a: [{b: 1, c: 2}] on three lines. */
static void assert_reads_like_clean(const char *data, size_t size)
{
    AUTO(tree_free) struct node root = {0};

    assert_int_equal(tree_parse("f", data, size, &root), 0);
    assert_int_equal(root.count, 1);

    const struct node *list = node_member(&root, "a");

    assert_int_equal(list->kind, NODE_LIST);
    assert_int_equal(list->count, 1);
    assert_string_equal(node_member(list->children, "b")->text, "1");
    assert_string_equal(node_member(list->children, "c")->text, "2");
    assert_int_equal(node_member(list->children, "c")->line, 3);
}

static void saved_forms_read_alike(void **state)
{
    static const char *const forms[] = {
        "a:\n  - b: 1\n    c: 2\n",
        "a:\n  - b: 1\n    c: 2",
        "a:\r\n  - b: 1\r\n    c: 2\r\n",
        "a:\r\r\n  - b: 1\r\r\n    c: 2\r\r\n",
        "a:\r  - b: 1\r    c: 2\r",
        "\357\273\277a:\n  - b: 1\n    c: 2\n",
        "a:\n \302\240- b:\302\2401\n    c: 2\n",
        "A:\n  - B: '1'\n    C: \"2\"\n",
        "a:\n\t- b: 1\n\t  c: 2\n",
        "a:\n\t- b: 1\n\t\tc: 2\n",
        "a:\n-\tb:\t1\t# note\n\tc: 2\t\n\t\n",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads_like_clean(forms[i], strlen(forms[i]));
}

static void utf16_reads_in_both_byte_orders(void **state)
{
    static const char clean[] = "a:\n  - b: 1\n    c: 2\n";

    (void)state;
    for (size_t big_endian = 0; big_endian < 2; big_endian++) {
        char wide[2 * sizeof(clean)] = {0};

        wide[big_endian] = '\xff';
        wide[!big_endian] = '\xfe';
        for (size_t i = 0; clean[i]; i++)
            wide[2 + 2 * i + big_endian] = clean[i];
        assert_reads_like_clean(wide, sizeof(wide));
        assert_refused(wide, sizeof(wide) - 1, "not valid UTF-16");
        assert_refused(wide + 2, sizeof(wide) - 2, "f:1: error: a NUL byte");
    }
}

static void what_could_mislead_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"a: 1\nb: 2\nA: 3\n", "f:3: error: duplicate key 'A', already on line 1"},
        {"a: &x [1]\n", "f:1: error: anchors and aliases"},
        {"a: &x {b: 1}\n", "f:1: error: anchors and aliases"},
        {"&x a: 1\n", "f:1: error: anchors and aliases"},
        {"a: 1\nb: *x\n", "f:2: error: anchors and aliases"},
        {"a: !!binary MQ==\n", "f:1: error: tags"},
        {"a: 1\n---\nb: 2\n", "f:2: error: only one document"},
        {"[a]: 1\n", "f:1: error: a key must be plain text"},
        {"a: \"root\\0ed\"\n", "f:1: error: text may not hold a NUL"},
        {"a: 1\n# note\rb: 2\n", "f:2: error: a hidden line break"},
        {"a: 1\n# note\342\200\250b: 2\n", "f:2: error: a hidden line break"},
        {"a: 1\n# note\342\200\251b: 2\n", "f:2: error: a hidden line break"},
        {"a: 1\n# note\302\205b: 2\n", "f:2: error: a hidden line break"},
        {"a:\n  b:\n\tc: 1\n", "f:3: error: indented with a tab, but line 2 with spaces"},
        {"a: 1\n# caf\351\n", "f:2: error: "},
        {"a: [1,\nb: 2\n", "that starts on line 1"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void depth_is_limited(void **state)
{
    AUTO(tree_free) struct node root = {0};
    char text[2 * (MAX_YAML_DEPTH + 1)];

    (void)state;
    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    assert_refused(text, sizeof(text), "nested deeper than 16 levels");
    assert_int_equal(tree_parse("f", text + 1, sizeof(text) - 2, &root), 0);
}

static void size_and_values_are_limited(void **state)
{
    AUTO_FCLOSE FILE *many = fopen("many.yaml", "w");
    AUTO_CLOSE int large = creat("large.yaml", 0644);

    (void)state;
    assert_int_equal(ftruncate(large, MAX_YAML_BYTES + 1), 0);
    assert_contains(run_msrgate("check --policy large.yaml").err,
                    "larger than the limit of 64 MiB");
    for (size_t i = 0; i < MAX_YAML_NODES; i++)
        fputs("-\n", many);
    fflush(many);
    assert_contains(run_msrgate("check --policy many.yaml").err, "more than 4194304 values");
}

static void typos_get_the_nearest_name(void **state)
{
    static const char *const names[] = {"write", "within", "IA32_APERF", "IA32_MPERF"};
    static const char *const cases[][2] = {
        {"wirte", "; did you mean 'write'?"},
        {"WITHN", "; did you mean 'within'?"},
        {"mperf", "; did you mean 'IA32_MPERF'?"},
        {"banana", ""},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct suggestion suggestion = {.typo = cases[i][0]};

        for (size_t n = 0; n < COUNT_OF(names); n++)
            suggestion_offer(&suggestion, names[n]);

        AUTO_FREE char *hint = suggestion_hint(&suggestion);

        assert_string_equal(hint, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_forms_read_alike),
        cmocka_unit_test(utf16_reads_in_both_byte_orders),
        cmocka_unit_test(what_could_mislead_is_refused),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(size_and_values_are_limited),
        cmocka_unit_test(typos_get_the_nearest_name),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

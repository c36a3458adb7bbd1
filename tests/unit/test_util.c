#include "util/cpuset.h"
#include "util/number.h"
#include "util/report.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static void test_cpu_lists(void **state)
{
    const char *const malformed[] = {"", "3-1", "1,", "-1", "1-", "a", "1 2", "0x1"};
    struct cpuset set;

    (void)state;
    assert_int_equal(cpuset_parse("8, 0-2,63-64,4095\n", &set), 0);
    char *text = cpuset_format(&set);
    assert_string_equal(text, "0-2,8,63-64,4095");
    free(text);
    assert_int_equal(cpuset_count(&set), 7);
    assert_int_equal(cpuset_parse("4096", &set), -ERANGE);
    for (size_t i = 0; i < sizeof(malformed) / sizeof(*malformed); i++)
        assert_int_equal(cpuset_parse(malformed[i], &set), -EINVAL);
}

static void test_numbers_are_never_cut_down(void **state)
{
    uint64_t number = 0;

    (void)state;
    assert_int_equal(parse_number("0XffffFFFF", UINT32_MAX, &number), 0);
    assert_int_equal(number, UINT32_MAX);
    assert_int_equal(parse_number("0x100000000", UINT32_MAX, &number), -ERANGE);
    assert_int_equal(parse_number("18446744073709551616", UINT64_MAX, &number), -ERANGE);
    assert_int_equal(parse_number("-1", UINT64_MAX, &number), -EINVAL);
    assert_int_equal(parse_number("0x", UINT64_MAX, &number), -EINVAL);
    assert_int_equal(parse_number("12ab", UINT64_MAX, &number), -EINVAL);
}

static void test_text_stays_text(void **state)
{
    char *text = printable("a\033[2J\n\xff");

    (void)state;
    assert_string_equal(text, "a\\x1b[2J\\x0a\\xff");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cpu_lists),
        cmocka_unit_test(test_numbers_are_never_cut_down),
        cmocka_unit_test(test_text_stays_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

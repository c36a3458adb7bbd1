#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/cpuset.h"
#include "util/file.h"
#include "util/number.h"
#include "util/report.h"

#include <sys/mman.h>
#include <sys/stat.h>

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

static void test_only_a_regular_file_is_replaced(void **state)
{
    struct stat status;

    (void)state;
    scratch_write("file", "old");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_int_equal(symlink("file", "link"), 0);
    capture_start();
    int on_pipe = file_replace("pipe", "bad", 3, 0600);
    int on_link = file_replace("link", "bad", 3, 0600);
    const char *messages = capture_end();

    assert_int_equal(on_pipe, -EINVAL);
    assert_int_equal(on_link, -EINVAL);
    assert_contains(messages, "cannot write pipe: it is not a regular file");
    assert_true(lstat("pipe", &status) == 0 && S_ISFIFO(status.st_mode));
    assert_true(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    assert_int_equal(file_replace("file", "new", 3, 0600), 0);

    AUTO_FREE char *content = file_first_line("file");

    assert_string_equal(content, "new");
}

static void test_a_file_is_read_whole_up_to_its_limit(void **state)
{
    static const size_t sizes[] = {1, BUFSIZ - 1, BUFSIZ, BUFSIZ + 1, 2 * BUFSIZ, 5 * BUFSIZ};
    static char content[5 * BUFSIZ];

    (void)state;
    for (size_t i = 0; i < sizeof(content); i++)
        content[i] = (char)(1 + i % 251);
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
        AUTO_CLOSE int fd = memfd_create("content", 0);
        AUTO_FREE char *data = NULL;
        size_t size;

        assert_int_equal(pwrite(fd, content, sizes[i], 0), sizes[i]);
        assert_int_equal(file_read_all(fd, sizes[i] - 1, &data, &size), -EFBIG);
        assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
        assert_int_equal(file_read_all(fd, sizes[i], &data, &size), 0);
        assert_int_equal(size, sizes[i]);
        assert_memory_equal(data, content, size);
        assert_int_equal(data[size], '\0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cpu_lists),
        cmocka_unit_test(test_numbers_are_never_cut_down),
        cmocka_unit_test(test_text_stays_text),
        cmocka_unit_test(test_only_a_regular_file_is_replaced),
        cmocka_unit_test(test_a_file_is_read_whole_up_to_its_limit),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

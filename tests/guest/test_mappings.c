/* Where the value of a masked pwrite may lie. */
#include "scenario.h"
#include "trust.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DROPPABLE 0x08 /* MAP_DROPPABLE, since Linux 6.11 */

static void test_only_private_anonymous_memory_is_trusted(void)
{
    static uint64_t in_data = 1;

    assert_trusted_at(malloc(8));
    assert_trusted_at(map_page(MAP_PRIVATE));
    assert_distrusted_at(map_page(MAP_SHARED));
    assert_distrusted_at(&in_data);
    assert_trusted();
}

static void test_both_pages_under_a_value_are_private(void)
{
    char *pages = map_pages(4, MAP_PRIVATE), *third = pages + 2L * PAGE;

    assert_ptr_equal(
        mmap(third, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        third);
    assert_trusted_at((uint64_t *)(pages + PAGE - 4));
    assert_trusted_at((uint64_t *)(third - 8));
    assert_distrusted_at((uint64_t *)(third - 7));
    assert_distrusted_at((uint64_t *)(third + PAGE - 1));
    assert_trusted_at((uint64_t *)(third + PAGE));
}

static void test_an_absent_page_is_efault(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    plant(0, MASKED, GOOD);
    assert_refused(pwrite(own_device(), page, 8, MASKED), EFAULT, 0, MASKED);
    assert_trusted_at(page);
    munmap(page, PAGE);
    assert_refused(pwrite(own_device(), page, 8, MASKED), EFAULT, 0, MASKED);
}

static void test_droppable_memory_is_distrusted(void)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | DROPPABLE, -1, 0);

    if (page == MAP_FAILED)
        assert_true(strverscmp(shell_output("uname -r"), "6.11") < 0);
    else
        assert_distrusted_at(page);
    assert_trusted();
}

static void test_mergeable_memory_is_distrusted(void)
{
    void *page = map_page(MAP_PRIVATE);

    assert_trusted_at(page);
    assert_fails(madvise(page, PAGE, MADV_MERGEABLE), 0);
    assert_distrusted_at(page);
}

static uint64_t value_after_reclaim(bool write_first)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    plant(0, NOT_ZERO, 0);
    *page = GOOD;
    assert_fails(madvise(page, PAGE, MADV_FREE), 0);
    if (write_first)
        assert_written(pwrite(own_device(), page, 8, NOT_ZERO), 0, NOT_ZERO, GOOD);
    assert_fails(madvise(page, PAGE, MADV_PAGEOUT), 0);
    return *page;
}

static void test_a_checked_value_cannot_be_reclaimed_to_zero(void)
{
    pin_to_cpu(0);
    assert_int_equal(value_after_reclaim(false), 0);
    /* The second write on a descriptor takes a shortcut. */
    for (int use = 0; use < 2; use++)
        assert_int_equal(value_after_reclaim(true), GOOD);
}

static void test_a_value_that_cannot_be_written_back_is_refused(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    *page = GOOD;
    assert_fails(mprotect(page, PAGE, PROT_READ), 0);
    assert_refused(pwrite(own_device(), page, 8, NOT_ZERO), EOPNOTSUPP, 0, NOT_ZERO);
    assert_written(pwrite(own_device(), page, 8, MASKED), 0, MASKED, GOOD);
}

static void write_from_an_absent_page(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    plant(0, MASKED, GOOD);
    for (int i = 0; i < 3; i++)
        assert_refused(pwrite(own_device(), page, 8, MASKED), EFAULT, 0, MASKED);
    assert_written(pwrite_msr(own_device(), MASKED, 0), 0, MASKED, 0);
}

static void write_from_an_absent_page_under_run(void)
{
    enter_run("--");
    plant(0, MASKED, GOOD);
    assert_written(pwrite(own_device(), map_page(MAP_PRIVATE), 8, MASKED), 0, MASKED, 0);
}

static void get_locked_out(void)
{
    assert_refused(pwrite_msr(own_device(), MASKED, BAD), EACCES, 0, MASKED);
    assert_refused(pwrite_msr(own_device(), MASKED, GOOD), EACCES, 0, MASKED);
}

static void test_an_absent_page_is_logged_locks_nobody_out_and_is_served_by_run(void **state)
{
    const uid_t user = new_user();

    use_policy("%smonitors: [{name: any, match: {verdict: refused}, action: lockout}]\n",
               standard_policy);
    finish(start_member(user, write_from_an_absent_page));
    struct json_object *log = log_of(user);
    assert_length(log, 1);
    assert_fields(member_at(log, "/0"), "{'reason': 'unreadable', 'count': 3}");
    assert_mentions(text_at(log, "/0/message"), "msrgate run");
    run_as(ALICE, write_from_an_absent_page_under_run);
    finish(start_member(user, get_locked_out));
    assert_shell("msrgate unlock %u", user);
}

#define WRITER_IS_DONE (*(volatile bool *)shared)

static void write_until_the_mappings_are_locked(void)
{
    const double deadline = seconds_now() + 30;
    long result;

    pin_to_cpu(0);
    assert_trusted();
    reach_step(1);
    do {
        plant(0, MASKED, 0);
        result = pwrite_msr(own_device(), MASKED, GOOD);
    } while (result == 0 && seconds_now() < deadline);
    WRITER_IS_DONE = true;
    assert_fails(result, EAGAIN);
    assert_int_equal(inspect(0, MASKED), 0);
    await_step(2);
    assert_trusted();
}

/* Resetting a process's peak memory size locks its mappings, as khugepaged does. */
static void test_locked_mappings_are_eagain_and_pass(void **state)
{
    const double deadline = seconds_now() + 30;
    pid_t writer = start_as(ALICE, write_until_the_mappings_are_locked);
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/clear_refs", writer);
    int clear_refs = open(path, O_WRONLY);
    await_step(1);
    while (!WRITER_IS_DONE && seconds_now() < deadline)
        assert_int_equal(write(clear_refs, "5", 1), 1);
    close(clear_refs);
    reach_step(2);
    finish(writer);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        alice_test(test_only_private_anonymous_memory_is_trusted),
        alice_test(test_both_pages_under_a_value_are_private),
        alice_test(test_an_absent_page_is_efault),
        root_test(test_an_absent_page_is_logged_locks_nobody_out_and_is_served_by_run),
        alice_test(test_droppable_memory_is_distrusted),
        alice_test(test_mergeable_memory_is_distrusted),
        alice_test(test_a_checked_value_cannot_be_reclaimed_to_zero),
        alice_test(test_a_value_that_cannot_be_written_back_is_refused),
        root_test(test_locked_mappings_are_eagain_and_pass),
    };

    return run_guest_tests(argc, argv, tests);
}

/* Masked writes from pages that NUMA balancing has hidden. The boot needs `numa=fake=2`, and
 * `numa_balancing=disable` so that other tests are left alone. */
#include "scenario.h"
#include "trust.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define HUGE_PAGE (2UL << 20)
#define BALANCING "/proc/sys/kernel/numa_balancing"
#define TUNING "/sys/kernel/debug/sched/numa_balancing/"
#define PATIENCE_SECONDS 30

static long statistic(const char *name)
{
    static char text[16384];
    int fd = open("/proc/vmstat", O_RDONLY);

    assert_true(read(fd, text, sizeof(text) - 1) > 0);
    close(fd);
    return strtol(strstr(text, name) + strlen(name), NULL, 10);
}

/* The kernel hides only pages that lie on another node than their one thread. It does that while
 * the thread computes, and counts them. */
static void have_hidden(void *page, int advice)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    unsigned node;
    int status;

    assert_fails(syscall(SYS_getcpu, NULL, &node, NULL), 0);
    const long before = statistic("numa_pte_updates ");

    assert_fails(syscall(SYS_move_pages, 0, 1, &page, &(int){!node}, &status, 0), 0);
    assert_int_equal(status, !node);
    assert_fails(madvise((void *)((uintptr_t)page & -PAGE), PAGE, advice), 0);
    while (statistic("numa_pte_updates ") == before)
        assert_true(seconds_now() < deadline);
}

/* The driver's own copy takes the fault, which shows that the page was hidden from the gate. */
static bool write_met_a_hidden_page(uint64_t *place, uint32_t msr, uint64_t value)
{
    *place = value;
    plant(0, msr, 0);
    have_hidden(place, MADV_NORMAL);
    const long before = statistic("numa_hint_faults ");

    if (value == GOOD) {
        assert_written(pwrite(own_device(), place, 8, msr), 0, msr, value);
    } else {
        assert_refused(pwrite(own_device(), place, 8, msr), EACCES, 0, msr);
        assert_int_equal(*(volatile uint64_t *)place, value);
    }
    return statistic("numa_hint_faults ") > before;
}

static void assert_checked_while_hidden(uint64_t *place, uint32_t msr)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;

    for (int hits = 0; hits < 6; hits += write_met_a_hidden_page(place, msr, hits % 2 ? BAD : GOOD))
        assert_true(seconds_now() < deadline);
}

static void test_a_value_in_a_hidden_page_is_checked(void)
{
    pin_to_cpu(0);
    assert_checked_while_hidden((uint64_t *)map_page(MAP_PRIVATE) + 100, MASKED);
    assert_checked_while_hidden((uint64_t *)map_page(MAP_PRIVATE) + 511, NOT_ZERO);
}

/* The neighbours are allowed values, so that a wrong offset would pass the forbidden one. */
static void test_a_value_in_a_hidden_huge_page_is_checked(void)
{
    const uintptr_t start = (uintptr_t)map_pages(2 * HUGE_PAGE / PAGE, MAP_PRIVATE);
    uint64_t *huge = (uint64_t *)((start + HUGE_PAGE - 1) & -HUGE_PAGE);
    const long before = statistic("thp_fault_alloc ");

    pin_to_cpu(0);
    assert_fails(madvise(huge, HUGE_PAGE, MADV_HUGEPAGE), 0);
    for (size_t i = 0; i < HUGE_PAGE / sizeof(*huge); i++)
        huge[i] = GOOD;
    assert_true(statistic("thp_fault_alloc ") > before);
    assert_checked_while_hidden(huge + 123456, MASKED);
}

/* The kernel may have hidden some other page, and then the write passes. */
static void assert_refused_once_hidden(uint64_t *place, int advice, uint32_t msr)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    long result;

    do {
        assert_true(seconds_now() < deadline);
        memcpy(place, &(uint64_t){GOOD}, sizeof(*place));
        plant(0, msr, 0);
        have_hidden(place, advice);
        result = pwrite(own_device(), place, 8, msr);
    } while (result == 8 && inspect(0, msr) == GOOD);
    assert_fails(result, EFAULT);
    assert_int_equal(inspect(0, msr), 0);
}

static void test_a_hidden_value_in_two_pages_is_refused(void)
{
    pin_to_cpu(0);
    assert_refused_once_hidden((uint64_t *)((char *)map_pages(2, MAP_PRIVATE) + PAGE - 4),
                               MADV_NORMAL, MASKED);
}

static void test_a_clean_hidden_page_is_refused_where_zero_matters(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    pin_to_cpu(0);
    assert_refused_once_hidden(page, MADV_FREE, NOT_ZERO);
    assert_written(pwrite(own_device(), page, 8, MASKED), 0, MASKED, GOOD);
}

/* Its entry looks hidden too, and stays so when the page moves. */
static void write_from_an_unreadable_mapping(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    *page = BAD;
    assert_fails(mprotect(page, PAGE, PROT_NONE), 0);
    assert_refused(pwrite(own_device(), page, 8, MASKED), EFAULT, 0, MASKED);
    assert_trusted();
}

static void test_an_unreadable_mapping_is_not_read(void **state)
{
    const uid_t user = new_user();

    finish(start_member(user, write_from_an_unreadable_mapping));
    assert_fields(member_at(log_of(user), "/0"), "{'reason': 'unreadable', 'value': null}");
}

static int start_balancing(void **state)
{
    assert_shell("mount -t debugfs debug /sys/kernel/debug && cd " TUNING " && "
                 "echo 10 >scan_delay_ms && echo 10 >scan_period_min_ms && "
                 "echo 20 >scan_period_max_ms && echo 1 >" BALANCING);
    return set_up_standard_policy(state);
}

static int stop_balancing(void **state)
{
    return shell("echo 0 >" BALANCING " && umount /sys/kernel/debug");
}

#define balanced_test(body)                                              \
    {                                                                    \
#body, run_state_as_alice, start_balancing, stop_balancing, body \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        balanced_test(test_a_value_in_a_hidden_page_is_checked),
        balanced_test(test_a_value_in_a_hidden_huge_page_is_checked),
        balanced_test(test_a_hidden_value_in_two_pages_is_refused),
        balanced_test(test_a_clean_hidden_page_is_refused_where_zero_matters),
        root_test(test_an_unreadable_mapping_is_not_read),
    };

    return run_guest_tests(argc, argv, tests);
}

/* Bounds and required bits, on every way to write. */
#include "scenario.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define PAGE 4096
#define RACE_SECONDS 2

static const enum call write_calls[] = {PWRITE, WRITE, IOCTL};

/* Eight bounds, the most that a rule takes. One crosses bit 32, where the ioctl splits a value. */
static const struct field {
    unsigned low, high;
    uint64_t min, max;
} fields[] = {
    {0, 3, 1, 14},        {4, 7, 5, 5},    {8, 15, 0x7f, 0x80}, {16, 19, 0, 9},
    {28, 35, 0x0f, 0x90}, {36, 39, 3, 15}, {40, 47, 2, 200},    {56, 63, 0x7f, 0xfe},
};
#define REQUIRED (1ULL << 22 | 1ULL << 50)

static uint64_t mask_of(const struct field *field)
{
    return UINT64_MAX >> (63 - field->high) & UINT64_MAX << field->low;
}

static uint64_t with_field(const struct field *field, uint64_t number)
{
    uint64_t value = REQUIRED;

    for (const struct field *other = fields; other < fields + COUNT_OF(fields); other++)
        value |= (other == field ? number : other->min) << other->low;
    return value;
}

static void use_eight_bounds(void)
{
    char bounds[512];
    int used = 0;

    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        used += sprintf(bounds + used, "    - {bits: %u-%u, min: %lu, max: %lu}\n", field->low,
                        field->high, field->min, field->max);
    use_policy(GRANT_PERF "  - msr: 0x20e\n    unsafe: true\n    write: 0xffffffffffffffff\n"
                          "    set: %#llx\n    bounds:\n%s",
               REQUIRED, bounds);
}

static void write_every_way(int fd, uint64_t value, int error)
{
    for (size_t i = 0; i < COUNT_OF(write_calls); i++)
        take_step(fd, &(struct step){write_calls[i], 0x20e, value, error, .cpu = 1});
}

static void try_every_edge(void)
{
    int fd = open_msr(1);

    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field->min)
            write_every_way(fd, with_field(field, field->min - 1), EACCES);
        write_every_way(fd, with_field(field, field->min), 0);
        write_every_way(fd, with_field(field, field->max), 0);
        if (field->max < mask_of(field) >> field->low)
            write_every_way(fd, with_field(field, field->max + 1), EACCES);
    }
    write_every_way(fd, with_field(NULL, 0) & ~(1ULL << 22), EACCES);
    write_every_way(fd, with_field(NULL, 0) & ~(1ULL << 50), EACCES);
    write_every_way(fd, 0, EACCES);
}

static void test_bounds_and_required_bits_hold_at_each_edge(void **state)
{
    uid_t user = new_user();

    use_eight_bounds();
    finish(start_member(user, try_every_edge));

    struct json_object *log = log_of(user);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        char bits[32];

        snprintf(bits, sizeof(bits), "%#lx", mask_of(field));
        assert_fields(element_with(log, "bits", bits), "{'min': '0x%lx', 'max': '0x%lx'}",
                      field->min, field->max);
    }
    assert_non_null(element_with(log, "bits", "0x400000"));
    assert_non_null(element_with(log, "bits", "0x4000000000000"));
}

static void test_a_bound_can_span_all_64_bits(void **state)
{
    use_policy(GRANT_PERF
               "  - {msr: 0x20e, unsafe: true, write: 0xffffffffffffffff, bounds:\n"
               "     [{bits: 0-63, min: 0x7fffffffffffffff, max: 0x8000000000000001}]}\n");
    for (size_t i = 0; i < COUNT_OF(write_calls); i++)
        perform(new_user(), {write_calls[i], 0x20e, 0x7ffffffffffffffe, EACCES},
                {write_calls[i], 0x20e, 0x7fffffffffffffff},
                {write_calls[i], 0x20e, 0x8000000000000001},
                {write_calls[i], 0x20e, 0x8000000000000002, EACCES});
}

static void test_bounds_of_two_rules_are_not_combined(void **state)
{
    use_policy(GRANT_PERF "  - {msr: 0x20e, unsafe: true, write: 0xff, bounds:\n"
                          "     [{bits: 0-3, min: 1, max: 2}, {bits: 4-7, min: 1, max: 2}]}\n"
                          "- group: power\n  registers:\n"
                          "  - {msr: 0x20e, unsafe: true, write: 0xff, bounds:\n"
                          "     [{bits: 0-3, min: 5, max: 6}, {bits: 4-7, min: 5, max: 6}]}\n");
    perform(new_user(), {PWRITE, 0x20e, 0x12}, {PWRITE, 0x20e, 0x65}, {PWRITE, 0x20e, 0x15, EACCES},
            {IOCTL, 0x20e, 0x62, EACCES}, {PWRITE, 0x20e, 0x33, EACCES});
}

/* QEMU's unit register reads zero, which means whole watts. It drops these writes, so the
 * tracepoint must show them, and the ioctl has none. */
static void test_watts_and_megahertz_are_rounded_inward(void **state)
{
    static const struct {
        uint32_t msr;
        uint64_t below, lowest, highest, above;
    } limits[] = {{0x610, 49, 50, 150, 151}, {0x199, 12 << 8, 13 << 8, 29 << 8, 30 << 8}};

    use_policy(GRANT_PERF "  - {msr: MSR_PKG_POWER_LIMIT, write: 0x7fff,\n"
                          "     bounds: [{bits: 0-14, min: 49.1W, max: 150.9W}]}\n"
                          "  - {msr: 0x199, write: 0xff00,\n"
                          "     bounds: [{bits: 8-15, min: 1210MHz, max: 2.99GHz}]}\n");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        uint32_t msr = limits[i].msr;

        trace_writes(msr);
        perform(new_user(), {PWRITE, msr, limits[i].below, EACCES}, {PWRITE, msr, limits[i].lowest},
                {WRITE, msr, limits[i].highest}, {WRITE, msr, limits[i].above, EACCES});
        assert_int_equal(traced_writes(msr, limits[i].below), 0);
        assert_int_equal(traced_writes(msr, limits[i].lowest), 1);
        assert_int_equal(traced_writes(msr, limits[i].highest), 1);
        assert_int_equal(traced_writes(msr, limits[i].above), 0);
    }
}

/* The kernel may drop a page that MADV_FREE gave up, without any writer. It then reads as zero. */

#define NONZERO_RULES                                                     \
    GRANT_PERF "  - {msr: 0x20c, unsafe: true, write: 0xff, set: 0x10}\n" \
               "  - {msr: 0x20e, unsafe: true, write: 0xff, bounds: [{bits: 0-7, min: 1}]}\n"
#define NONZERO 0x55

struct race {
    uint64_t *_Atomic page;
    atomic_bool over;
    pid_t writer;
    unsigned written, dropped_first, zeros;
};

static uint64_t *new_page(void)
{
    uint64_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(page, MAP_FAILED);
    return page;
}

static void fill_and_give_up(uint64_t *page)
{
    *(volatile uint64_t *)page = NONZERO;
    /* The second call empties the CPU's batch, in which the first leaves the page. */
    assert_fails(madvise(page, PAGE, MADV_FREE), 0);
    assert_fails(madvise(page, PAGE, MADV_FREE), 0);
}

static uint64_t after_reclaim(uint64_t *page)
{
    assert_fails(madvise(page, PAGE, MADV_PAGEOUT), 0);
    return *(volatile uint64_t *)page;
}

static void write_from_given_up_pages(void)
{
    int fd = open_msr(0);

    pin_to_cpu(0);
    for (uint32_t msr = 0x20c; msr <= 0x20e; msr += 2) {
        uint64_t *page = new_page();

        plant(0, msr, 1);
        fill_and_give_up(page);
        assert_int_equal(after_reclaim(page), 0);
        assert_refused(pwrite(fd, page, 8, msr), EACCES, 0, msr);

        fill_and_give_up(page);
        assert_written(pwrite(fd, page, 8, msr), 0, msr, NONZERO);
        assert_int_equal(after_reclaim(page), NONZERO);

        plant(0, msr, 1);
        lseek(fd, msr, SEEK_SET);
        fill_and_give_up(page);
        assert_written(write(fd, page, 8), 0, msr, NONZERO);
        assert_int_equal(after_reclaim(page), NONZERO);
    }
}

static void test_a_checked_page_can_no_longer_be_dropped(void **state)
{
    use_policy(NONZERO_RULES);
    finish(start_member(new_user(), write_from_given_up_pages));
}

static void write_while_reclaimed(void)
{
    struct race *race = shared;
    int fd = open_msr(0);

    pin_to_cpu(0);
    plant(0, 0x20e, NONZERO);
    race->page = new_page();
    reach_step(1);
    while (!race->over) {
        fill_and_give_up(race->page);
        if (pwrite(fd, race->page, 8, 0x20e) == 8) {
            race->written++;
            race->zeros += inspect(0, 0x20e) != NONZERO;
        } else {
            assert_true(errno == EFAULT || errno == EACCES);
            race->dropped_first++;
        }
    }
}

static void reclaim_the_writers_page(void)
{
    struct race *race = shared;
    const struct iovec page = {race->page, PAGE};
    long writer = syscall(SYS_pidfd_open, race->writer, 0);
    double start = seconds_now();

    pin_to_cpu(1);
    /* A busy host may need longer until both outcomes have been seen. */
    while (seconds_now() < start + (race->written && race->dropped_first ? 1 : 10) * RACE_SECONDS)
        assert_fails(syscall(SYS_process_madvise, writer, &page, 1, MADV_PAGEOUT, 0), 0);
    race->over = true;
}

static void test_reclaim_never_turns_a_checked_value_into_zero(void **state)
{
    struct race *race = shared;

    use_policy(NONZERO_RULES);
    race->writer = start_member(new_user(), write_while_reclaimed);
    await_step(1);
    run_as(0, reclaim_the_writers_page);
    finish(race->writer);
    print_message("%u written, %u dropped before the check, %u zeros\n", race->written,
                  race->dropped_first, race->zeros);
    assert_int_equal(race->zeros, 0);
    assert_true(race->written > 0 && race->dropped_first > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bounds_and_required_bits_hold_at_each_edge),
        cmocka_unit_test(test_a_bound_can_span_all_64_bits),
        cmocka_unit_test(test_bounds_of_two_rules_are_not_combined),
        cmocka_unit_test(test_watts_and_megahertz_are_rounded_inward),
        cmocka_unit_test(test_a_checked_page_can_no_longer_be_dropped),
        cmocka_unit_test(test_reclaim_never_turns_a_checked_value_into_zero),
    };

    return run_guest_tests(argc, argv, tests);
}

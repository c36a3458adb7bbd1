/* The check of ownership that takes no lock, against the one that does. */
#include "bpf/claims.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define WRITES 100000

static unsigned short seed[3] = {1, 2, 3};

static uint32_t below(uint32_t limit)
{
    return (uint32_t)nrand48(seed) % limit;
}

/* Two general and two fixed counters, so that users meet often. */
static uint64_t some_counters(void)
{
    return below(4) | (uint64_t)below(4) << FIRST_FIXED_COUNTER;
}

static struct counter_write random_write(void)
{
    struct counter_write write = {
        .kernel_counters = below(4) ? 0 : some_counters(),
        .writer = 1 + below(2),
        .role = ROLE_SELECT + below(ROLE_OVERFLOW),
        .counter = below(2),
    };

    if (write.role == ROLE_COUNT && below(2))
        write.counter += FIRST_FIXED_COUNTER;
    if (write.role == ROLE_FIXED)
        write.value = below(256) & 0x22;
    else
        write.value = some_counters() | (below(2) ? SELECT_ENABLE : 0);
    return write;
}

static void test_a_write_that_skips_the_lock_is_allowed_and_changes_no_owner(void **state)
{
    struct claims claims = {0};
    unsigned skipped = 0, refused = 0;

    (void)state;
    for (int i = 0; i < WRITES; i++) {
        const struct counter_write write = random_write();
        struct claims before = claims;
        int skips = !kernel_conflicts(&write) && owner_unchanged(&claims, &write);
        int refuses = kernel_conflicts(&write) || claim_counters(&claims, &write);

        skipped += skips;
        refused += refuses;
        if (!skips)
            continue;
        assert_false(refuses);
        assert_memory_equal(&claims, &before, offsetof(struct claims, paused));
    }
    assert_in_range(skipped, WRITES / 10, WRITES);
    assert_in_range(refused, WRITES / 10, WRITES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_write_that_skips_the_lock_is_allowed_and_changes_no_owner),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

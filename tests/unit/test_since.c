/* `log --since`: how times are spelt, and what is left of the log. */
#include "report/events/event.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <errno.h>

#define HOUR 3600L
#define DAY (24 * HOUR)
/* Monday 2026-03-30 00:00 UTC, the day after the clocks of ZONE went forward. */
#define MIDNIGHT 1774828800L
#define NOW (MIDNIGHT + 12 * HOUR)
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static void test_times_are_spelt_as_for_journalctl(void **state)
{
    static const struct {
        const char *text;
        int64_t seconds, ns;
    } times[] = {
        {"now", NOW},
        {"today", MIDNIGHT - 2 * HOUR},
        {" Today ", MIDNIGHT - 2 * HOUR},
        {"yesterday", MIDNIGHT - DAY - HOUR},
        {"tomorrow", MIDNIGHT + DAY - 2 * HOUR},
        {"today UTC", MIDNIGHT},
        {"2026-03-30", MIDNIGHT - 2 * HOUR},
        {"26-03-30", MIDNIGHT - 2 * HOUR},
        {"2026-03-28 01:00", MIDNIGHT - 2 * DAY},
        {"Mon 2026-03-30 02:00:07", MIDNIGHT + 7},
        {"2026-03-30 00:00:07.25 UTC", MIDNIGHT + 7, 250000000},
        {"2026-03-30T05:30:00.500+05:30", MIDNIGHT, 500000000},
        {"2026-03-30T00:01:00Z", MIDNIGHT + 60},
        {"14:00", NOW},
        {"14:00:01", NOW + 1},
        {"-1h", NOW - HOUR},
        {"-1h30min", NOW - HOUR - 1800},
        {"-1.5 d", NOW - 36 * HOUR},
        {"-90", NOW - 90},
        {"+5m", NOW + 300},
        {"2 hours ago", NOW - 2 * HOUR},
        {"1 week 2 days ago", NOW - 9 * DAY},
        {"1M ago", NOW - 2629800},
        {"500ms left", NOW, 500000000},
        {"@1774828800", MIDNIGHT},
        {"@1.5", 1, 500000000},
        {"-100y", 0},
    };

    (void)state;
    setenv("TZ", ZONE, true);
    tzset();
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        int64_t ns = -1;

        if (parse_timestamp(times[i].text, NOW, &ns) ||
            ns != times[i].seconds * NS_PER_SECOND + times[i].ns)
            fail_msg("'%s' gives %ld", times[i].text, ns);
    }
}

static void test_what_is_no_time_is_refused(void **state)
{
    static const char *const texts[] = {
        "",         "1h",    "ago",        "-",          "-h",          "-1 fortnight",
        "-1..2h",   "--1h",  "-1h ago",    "-0x10",      "-inf",        "@",
        "@-1",      "@1e30", "25:00",      "2026-02-30", "2026-13-01",  "Tue 2026-03-30",
        "2026",     "UTC",   "9999-01-01", "12:00 Mars", "2026-03-30T", "+99999999999999999999y",
        "today 12",
    };
    int64_t ns;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (parse_timestamp(texts[i], NOW, &ns) != -EINVAL)
            fail_msg("'%s' is taken", texts[i]);
    }
    struct run run = run_msrgate("log --since 'last week'");

    assert_int_equal(run.status, 2);
    assert_contains(run.err, "'last week' is no time");
}

/* The entry's time is its sequence number. */
static void add(struct batch *batch, uint32_t uid, uint64_t sequence)
{
    *APPEND(batch->events, batch->event_count) =
        (struct event){.uid = uid, .entry = {.sequence = sequence, .last_ns = sequence}};
}

static void test_only_losses_that_may_be_late_enough_are_reported(void **state)
{
    AUTO(batch_free) struct batch batch = {0};

    (void)state;
    /* User 1 lost only entries before 9. User 2 lost 0 to 19, and user 3 all but 5 and 14. */
    add(&batch, 1, 9);
    add(&batch, 1, 10);
    add(&batch, 2, 20);
    add(&batch, 3, 5);
    add(&batch, 3, 14);
    *APPEND(batch.losses, batch.loss_count) = (struct loss){1, LOG_REFUSAL, 9};
    *APPEND(batch.losses, batch.loss_count) = (struct loss){2, LOG_REFUSAL, 20};
    *APPEND(batch.losses, batch.loss_count) = (struct loss){3, LOG_REFUSAL, 13};
    batch_drop_before(&batch, 10);
    assert_int_equal(batch.event_count, 3);
    assert_int_equal(batch.events[0].entry.sequence, 10);
    assert_int_equal(batch.loss_count, 2);
    assert_int_equal(batch.losses[0].count, 20);
    assert_int_equal(batch.losses[1].count, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times_are_spelt_as_for_journalctl),
        cmocka_unit_test(test_what_is_no_time_is_refused),
        cmocka_unit_test(test_only_losses_that_may_be_late_enough_are_reported),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

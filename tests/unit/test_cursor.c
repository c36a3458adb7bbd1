/* What a reader of the log is told is new, and what it is told was lost. */
#include "scratch.h"

#include "report/events/cursor.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <sys/stat.h>

#define DEPTH 4

static struct batch log_now, news;
static struct cursor cursor;

static int forget(void **state)
{
    (void)state;
    batch_free(&log_now);
    batch_free(&news);
    cursor_free(&cursor);
    return 0;
}

/* As the kernel stores an entry or counts a repeat, with a ring of DEPTH. */
static void store(uint32_t uid, enum log_kind kind, uint64_t sequence, uint64_t count)
{
    static uint64_t clock;
    struct event *place = NULL;

    for (size_t i = 0; i < log_now.event_count; i++) {
        struct event *event = &log_now.events[i];

        if (event->uid == uid && event->kind == kind &&
            event->entry.sequence % DEPTH == sequence % DEPTH)
            place = event;
    }
    if (!place)
        place = APPEND(log_now.events, log_now.event_count);
    *place = (struct event){uid, kind, {.sequence = sequence, .count = count, .last_ns = ++clock}};
}

static void advance(unsigned depth, size_t events, size_t losses)
{
    batch_free(&news);
    news = cursor_advance(&cursor, &log_now, depth);
    assert_int_equal(news.event_count, events);
    assert_int_equal(news.loss_count, losses);
}

static void test_entries_come_once_and_oldest_first(void **state)
{
    (void)state;
    advance(DEPTH, 0, 0);
    store(9, LOG_REFUSAL, 0, 1);
    store(1, LOG_MONITOR, 0, 1);
    store(1, LOG_REFUSAL, 0, 1);
    advance(DEPTH, 3, 0);
    assert_int_equal(news.events[0].uid, 9);
    assert_int_equal(news.events[1].kind, LOG_MONITOR);
    advance(DEPTH, 0, 0);
}

static void test_a_repeat_counts_only_what_is_new(void **state)
{
    (void)state;
    store(1, LOG_REFUSAL, 0, 5);
    advance(DEPTH, 1, 0);
    store(1, LOG_REFUSAL, 0, 12);
    advance(DEPTH, 1, 0);
    assert_int_equal(news.events[0].entry.count, 7);
}

static void test_a_forgotten_user_starts_again(void **state)
{
    (void)state;
    store(1, LOG_REFUSAL, 0, 1);
    store(1, LOG_REFUSAL, 1, 1);
    advance(DEPTH, 2, 0);
    store(1, LOG_REFUSAL, 7ULL << VISIT_SHIFT, 1);
    advance(DEPTH, 1, 0);
    for (uint64_t i = 1; i <= DEPTH + 2; i++)
        store(1, LOG_REFUSAL, (7ULL << VISIT_SHIFT) + i, 1);
    advance(DEPTH, DEPTH, 1);
    assert_int_equal(news.losses[0].count, 2);
}

static void test_an_entry_stored_late_is_neither_missed_nor_a_loss(void **state)
{
    (void)state;
    store(1, LOG_REFUSAL, 1, 1);
    advance(DEPTH, 1, 0);
    store(1, LOG_REFUSAL, 0, 1);
    advance(DEPTH, 1, 0);
    assert_int_equal(news.events[0].entry.sequence, 0);
}

static void test_losses_begin_one_entry_beyond_the_depth(void **state)
{
    (void)state;
    for (uint64_t sequence = 0; sequence < DEPTH; sequence++)
        store(1, LOG_REFUSAL, sequence, 1);
    advance(DEPTH, DEPTH, 0);
    for (uint64_t sequence = DEPTH; sequence < 2 * DEPTH + 1; sequence++)
        store(1, LOG_REFUSAL, sequence, 1);
    log_now.unlogged = 3;
    advance(DEPTH, DEPTH, 1);
    assert_int_equal(news.losses[0].count, 1);
    assert_int_equal(news.unlogged, 3);
    advance(DEPTH, 0, 0);
    assert_int_equal(news.unlogged, 0);
}

/* Whenever a reader looks, and however little it takes, nothing goes unreported. */
static void test_each_entry_is_shown_or_lost_exactly_once(void **state)
{
    (void)state;
    uint64_t made[6] = {0}, told[6] = {0};

    srandom(5);
    for (int round = 0; round < 2000; round++) {
        for (long burst = random() % 30; burst > 0; burst--) {
            uint32_t stream = (uint32_t)(random() % 6);

            store(stream / 2, stream % 2, made[stream]++, 1);
        }
        batch_free(&news);
        news = cursor_advance(&cursor, &log_now, DEPTH - 1);
        for (size_t i = 0; i < news.event_count; i++)
            told[news.events[i].uid * 2 + news.events[i].kind]++;
        for (size_t i = 0; i < news.loss_count; i++)
            told[news.losses[i].uid * 2 + news.losses[i].kind] += news.losses[i].count;
        assert_memory_equal(told, made, sizeof(made));
    }
}

static void test_a_gap_is_a_loss_once_16_entries_follow_it(void **state)
{
    (void)state;
    for (uint64_t sequence = 0; sequence <= 17; sequence++) {
        if (sequence != 1)
            *APPEND(log_now.events, log_now.event_count) =
                (struct event){.entry = {.sequence = sequence, .count = 1}};
        advance(LOG_ENTRIES_PER_USER, sequence != 1, sequence == 17);
    }
    assert_int_equal(news.losses[0].count, 1);
}

static void reload(uint32_t log_id)
{
    cursor_free(&cursor);
    cursor_load(&cursor, "cursor", log_id);
}

static void test_a_saved_cursor_counts_only_if_whole_and_of_this_log(void **state)
{
    (void)state;
    struct stat file;

    store(1, LOG_REFUSAL, 0, 1);
    store(1, LOG_REFUSAL, 1, 1);
    reload(7);
    advance(DEPTH, 2, 0);
    assert_int_equal(cursor_save(&cursor, "cursor", 7), 0);
    reload(7);
    advance(DEPTH, 0, 0);
    reload(8);
    advance(DEPTH, 2, 0);
    assert_int_equal(stat("cursor", &file), 0);
    for (off_t size = file.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate("cursor", size), 0);
        reload(7);
        advance(DEPTH, 2, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_entries_come_once_and_oldest_first, forget),
        cmocka_unit_test_teardown(test_a_repeat_counts_only_what_is_new, forget),
        cmocka_unit_test_teardown(test_a_forgotten_user_starts_again, forget),
        cmocka_unit_test_teardown(test_an_entry_stored_late_is_neither_missed_nor_a_loss, forget),
        cmocka_unit_test_teardown(test_losses_begin_one_entry_beyond_the_depth, forget),
        cmocka_unit_test_teardown(test_each_entry_is_shown_or_lost_exactly_once, forget),
        cmocka_unit_test_teardown(test_a_gap_is_a_loss_once_16_entries_follow_it, forget),
        cmocka_unit_test_teardown(test_a_saved_cursor_counts_only_if_whole_and_of_this_log, forget),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}

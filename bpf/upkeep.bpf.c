/* Makes room for new users. There is no daemon to do that, so it happens when a user opens the
 * device. A sweep goes over a map twice: it finds the mean age, and then drops what is older. */
#include "bpf/log.h"
#include "bpf/users.h"

/* Below this many records nobody is forgotten. */
#define REMEMBERED_USERS 1024
#define ARRIVALS_PER_SWEEP 256
#define NEARLY_FULL_LOG (LOG_ENTRIES - LOG_ENTRIES / 8)
/* Enough to outlast a sweep on another CPU. */
#define HOLD_TRIES (1 << 14)

/* Times in about milliseconds, so that thousands can be added up. */
#define COARSE(nanoseconds) ((nanoseconds) >> 20)

/* A sweep's counts are in the map and not on the stack, because Linux 6.1 verifies only the first
 * round of a callback, and would take the counts after that round for final. */
struct sweep {
    struct upkeep *books;
    __u64 counted; /* this is the second time over the map */
};

INLINE void add_to_census(struct census *census, __u64 time)
{
    census->dated++;
    census->time_sum += time;
}

INLINE __u64 mean_time(const struct census *census)
{
    return census->time_sum / (census->dated ?: 1);
}

/* `load` needs its own record even when the table is full. */
INLINE bool has_left(__u32 uid, const struct user_record *user)
{
    return !READ_ONCE(user->holds) && !READ_ONCE(user->locked_out_by) && uid != SELF_TEST_UID;
}

/* When a monitor last began to count for this user; 0 if none ever did. */
INLINE __u64 last_counted(const struct tallies *tallies)
{
    __u64 latest = 0;

    if (!tallies)
        return 0;

#pragma nounroll
    for (__u32 i = 0; i < MAX_MONITORS; i++) {
        if (tallies->of[i].window_start_ns > latest)
            latest = tallies->of[i].window_start_ns;
    }
    return COARSE(latest);
}

INLINE void count_user(struct census *census, __u32 uid, struct user_record *user)
{
    const __u64 time = last_counted(tallies_of(user, uid));

    census->all++;
    if (!has_left(uid, user))
        return;
    if (time)
        add_to_census(census, time);
    else
        census->undated++;
}

/* Keeps the monitors' totals whole. A later monitor has a higher id. */
INLINE void keep_totals(struct upkeep *books, const struct tallies *tallies)
{
#pragma nounroll
    for (__u32 i = 0; i < MAX_MONITORS; i++) {
        const struct tally *tally = &tallies->of[i];
        struct tally *total = &books->forgotten_tallies.of[i];

        if (tally->id > total->id)
            *total = (struct tally){.id = tally->id};
        if (tally->id == total->id) {
            total->matches += tally->matches;
            total->fired += tally->fired;
        }
    }
}

INLINE void forget_in(void *slot, __u32 uid)
{
    void *map = map_in(slot);

    if (map)
        bpf_map_delete_elem(map, &uid);
}

INLINE void forget_user(struct upkeep *books, __u32 uid, struct user_record *user)
{
    if (!has_left(uid, user) || last_counted(tallies_of(user, uid)) > books->census.cutoff ||
        __sync_val_compare_and_swap(&user->holds, 0, BEING_FORGOTTEN))
        return;
    /* The user may have come, been locked out and gone since the first look. */
    if (READ_ONCE(user->locked_out_by)) {
        __sync_lock_test_and_set(&user->holds, 0);
        return;
    }
    /* Looked up again for the same reason. */
    const struct tallies *tallies = tallies_of(user, uid);

    if (tallies)
        keep_totals(books, tallies);
    books->forgotten_users++;
    forget_in(&audit_slot, uid);
    forget_in(&tallies_slot, uid);
    bpf_map_delete_elem(&users, &uid);
}

static long visit_user(void *map, const __u32 *uid, struct user_record *user, struct sweep *sweep)
{
    (void)map;
    if (sweep->counted)
        forget_user(sweep->books, *uid, user);
    else
        count_user(&sweep->books->census, *uid, user);
    return 0;
}

/* Users for whom no monitor has counted lose nothing by being forgotten, and so go first. */
INLINE void forget_users(struct upkeep *books)
{
    struct census *census = &books->census;

    *census = (struct census){0};
    bpf_for_each_map_elem(&users, visit_user, &(struct sweep){.books = books}, 0);
    if (census->undated < ARRIVALS_PER_SWEEP)
        census->cutoff = mean_time(census);
    if (census->all >= REMEMBERED_USERS)
        bpf_for_each_map_elem(&users, visit_user, &(struct sweep){books, true}, 0);
}

static long visit_entry(void *map, const struct log_key *key, struct log_entry *entry,
                        struct sweep *sweep)
{
    struct census *census = &sweep->books->census;
    const struct log_key copy = *key;

    (void)map;
    if (!sweep->counted)
        add_to_census(census, COARSE(entry->last_ns));
    else if (COARSE(entry->last_ns) <= census->cutoff)
        drop_entry(&copy);
    return 0;
}

/* No few uids can bring this about, since each has a share of the log; see log.h. */
INLINE void expire_log(struct upkeep *books)
{
    books->census = (struct census){0};
    bpf_for_each_map_elem(&events, visit_entry, &(struct sweep){.books = books}, 0);
    books->census.cutoff = mean_time(&books->census);
    bpf_for_each_map_elem(&events, visit_entry, &(struct sweep){books, true}, 0);
}

INLINE bool users_need_sweep(struct upkeep *books, __u32 uid)
{
    if (map_at(&users, uid))
        return false;
    return __sync_fetch_and_add(&books->arrivals, 1) % ARRIVALS_PER_SWEEP == 0 ||
           !entry_for_user(&users, uid);
}

struct arrival {
    const struct upkeep *books;
    __u32 uid;
    bool held;
};

static long try_hold(__u32 tries, void *context)
{
    struct arrival *arrival = context;
    const bool sweeping = READ_ONCE(arrival->books->sweeping);

    struct user_record *user = hold_user(arrival->uid);

    if (!user)
        return tries && !sweeping;
    arrival->held = provide_tallies(arrival->uid);
    if (!arrival->held)
        release_user(user);
    return 1;
}

SUBROUTINE int welcome_user(__u32 uid)
{
    struct upkeep *books = map_at(&upkeep, 0);

    if (!books)
        return false;
    struct arrival arrival = {books, uid, false};
    const bool many_users = users_need_sweep(books, uid);

    if ((many_users || state.log_entries >= NEARLY_FULL_LOG) &&
        !__sync_lock_test_and_set(&books->sweeping, 1)) {
        if (many_users)
            forget_users(books);
        if (state.log_entries >= NEARLY_FULL_LOG)
            expire_log(books);
        __sync_lock_test_and_set(&books->sweeping, 0);
    }
    bpf_loop(HOLD_TRIES, try_hold, &arrival, 0);
    return arrival.held;
}

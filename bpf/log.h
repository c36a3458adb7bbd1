/* The log: a ring of entries for each user, so that one user's flood overwrites only their own. */
#pragma once

#include "bpf/decide.h"
#include "bpf/users.h"

INLINE void ring_doorbell(void)
{
    __u64 nothing = 0;

    bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

INLINE bool same_event(const struct log_entry *a, const struct log_entry *b)
{
    const __u64 *name_a = (const __u64 *)a->command, *name_b = (const __u64 *)b->command;

    return a->msr == b->msr && a->cpu == b->cpu && a->operation == b->operation &&
           a->known == b->known && a->value == b->value && a->monitor == b->monitor &&
           a->verdict.reason == b->verdict.reason && a->verdict.bits == b->verdict.bits &&
           a->verdict.min == b->verdict.min && a->verdict.max == b->verdict.max &&
           a->verdict.by_watchdog == b->verdict.by_watchdog &&
           a->verdict.owner == b->verdict.owner && a->verdict.owner_job == b->verdict.owner_job &&
           a->job == b->job && name_a[0] == name_b[0] && name_a[1] == name_b[1];
}

/* Leaves room for those who add to the count at the same moment. */
#define MAX_REPEATS 0xffff0000U

INLINE bool count_repeat(struct log_entry *latest, const struct log_entry *entry,
                         enum log_kind kind)
{
    if (!latest || !same_event(latest, entry) || (kind == LOG_AUDIT && latest->pid != entry->pid))
        return false;
    if (latest->count >= MAX_REPEATS)
        return false;
    latest->last_ns = entry->last_ns;
    latest->pid = entry->pid;
    __sync_fetch_and_add(&latest->count, 1);
    ring_doorbell();
    return true;
}

INLINE void count_displaced(const struct log_key *key)
{
    struct upkeep *books = map_at(&upkeep, 0);
    const __u64 kind = opaque(key->kind);

    if (books && kind < LOG_KIND_COUNT)
        __sync_fetch_and_add(&books->displaced[kind], 1);
}

INLINE void drop_entry(const struct log_key *key)
{
    if (bpf_map_delete_elem(&events, key))
        return;
    __sync_fetch_and_sub(&state.log_entries, 1);
    count_displaced(key);
}

/* Under a flood, the log keeps each user's latest 16 entries of each kind. Once it is half full,
 * each new entry sends its user's 17th latest into a queue, and an entry that leaves the queue is
 * dropped. So there is room for users with few entries, however many others flood the log.
 * Audit entries come in floods even from ordinary tools. They count the log as crowded sooner, so
 * that they leave room for refusals. */
#define CROWDED_LOG(kind) ((kind) == LOG_AUDIT ? LOG_ENTRIES / 4 : LOG_ENTRIES / 2)
#define ENTRIES_WHEN_CROWDED 16

INLINE void queue_for_dropping(const struct log_key *key, __u64 sequence)
{
    struct queued_entry *place =
        &state.queue[__sync_fetch_and_add(&state.queued, 1) % LOG_ENTRIES_PER_USER];
    const struct log_entry *leaving = bpf_map_lookup_elem(&events, &place->key);

    if (leaving && leaving->sequence + 1 == place->next_sequence)
        drop_entry(&place->key);
    place->key = *key;
    place->key.position = sequence % LOG_ENTRIES_PER_USER;
    place->next_sequence = sequence + 1;
}

INLINE bool store_entry(const struct log_key *key, const struct log_entry *entry)
{
    if (state.log_entries >= CROWDED_LOG(key->kind) &&
        entry->sequence - VISIT_START(entry->sequence) >= ENTRIES_WHEN_CROWDED)
        queue_for_dropping(key, entry->sequence - ENTRIES_WHEN_CROWDED);
    if (!bpf_map_update_elem(&events, key, entry, BPF_EXIST)) {
        count_displaced(key);
        return true;
    }
    if (bpf_map_update_elem(&events, key, entry, BPF_NOEXIST))
        return false;
    __sync_fetch_and_add(&state.log_entries, 1);
    return true;
}

INLINE __u64 *audit_sequence_of(__u32 uid)
{
    void *sequences = map_in(&audit_slot);

    return sequences ? entry_for_user(sequences, uid) : NULL;
}

/* Where the next sequence number of this user and kind is kept. NULL if there is no room. */
INLINE __u64 *sequence_of(const struct log_key *key)
{
    struct user_record *user = entry_for_user(&users, key->uid);
    const struct upkeep *books = map_at(&upkeep, 0);

    if (!user || !books)
        return NULL;
    __u64 *sequence =
        key->kind == LOG_AUDIT ? audit_sequence_of(key->uid) : &user->log_sequence[key->kind & 1];

    if (sequence)
        __sync_val_compare_and_swap(sequence, 0, books->forgotten_users << VISIT_SHIFT);
    return sequence;
}

/* `monitor` is the id of the monitor that fired, or 0. With neither a monitor nor a verdict, the
 * entry is an audit entry. */
INLINE void add_to_log(const struct access *access, const struct verdict *verdict, __u32 monitor)
{
    struct log_key key = {.uid = access->uid,
                          .kind = monitor ? LOG_MONITOR : (verdict ? LOG_REFUSAL : LOG_AUDIT)};
    struct log_entry entry = {
        .count = 1,
        .job = access->job,
        .value = access->known & KNOWN_VALUE ? access->value : 0,
        .pid = (__u32)(bpf_get_current_pid_tgid() >> 32),
        .msr = access->msr,
        .monitor = monitor,
        .cpu = access->cpu,
        .operation = access->operation,
        .known = access->known,
    };

    if (verdict)
        entry.verdict = *verdict;
    entry.first_ns = entry.last_ns = bpf_ktime_get_boot_ns();
    bpf_get_current_comm(entry.command, sizeof(entry.command));

    __u64 *sequence = sequence_of(&key);
    if (sequence) {
        key.position = (*sequence - 1) % LOG_ENTRIES_PER_USER;
        if (count_repeat(bpf_map_lookup_elem(&events, &key), &entry, key.kind))
            return;
        entry.sequence = __sync_fetch_and_add(sequence, 1);
        key.position = entry.sequence % LOG_ENTRIES_PER_USER;
    }
    if (!sequence || !store_entry(&key, &entry))
        __sync_fetch_and_add(&state.unlogged, 1);
    ring_doorbell();
}

/* Programmable monitors: match an access, count it for its user, and act at the threshold. */
#include "bpf/outcome.h"
#include "bpf/users.h"

INLINE __u64 access_word(const struct access *access, bool refused)
{
    return (__u64)access->msr << EVENT_MSR_SHIFT | (__u64)access->cpu << EVENT_CPU_SHIFT |
           (__u64)access->operation << EVENT_OP_SHIFT | (__u64)refused << EVENT_REFUSED_SHIFT |
           (__u64)(access->known & KNOWN_VALUE) / KNOWN_VALUE << EVENT_VALUED_SHIFT;
}

INLINE bool matches(const struct match *match, __u64 word)
{
    return (word & match->mask) == match->value;
}

/* The loader keeps these in range. This shows the verifier, in a form that clang cannot move. */
#define SHOW_BELOW(number, limit) \
    asm volatile("if %0 < %1 goto +1; %0 = 0" : "+r"(number) : "i"(limit))

INLINE __u64 unit_index(__u64 index)
{
    SHOW_BELOW(index, MAX_MONITORS);
    return index;
}

/* `word` is the access_word. */
INLINE bool unit_matches(const struct monitor_unit *unit, __u64 word, const struct access *access)
{
    return matches(&unit->access, word) && matches(&unit->value, access->value) &&
           matches(&unit->user, access->uid) && !unit->disabled;
}

INLINE bool any_unit_matches(const struct monitor_bank *bank, __u64 count, __u64 word,
                             const struct access *access)
{
    SHOW_BELOW(count, MAX_MONITORS + 1);
#pragma nounroll
    for (__u64 i = 0; i < count; i++) {
        if (unit_matches(&bank->units[i], word, access))
            return true;
    }
    return false;
}

INLINE bool is_armed(const struct monitor_bank *bank, const struct monitor_unit *unit, __u32 uid)
{
    if (!unit->after)
        return true;
    struct user_record *user = map_at(&users, uid);
    const struct tallies *tallies = user ? tallies_of(user, uid) : NULL;

    if (!tallies)
        return false;
    const struct monitor_unit *other = &bank->units[unit_index(unit->after - 1U)];
    const struct tally *tally = &tallies->of[unit_index(other->tally)];

    return tally->id == other->id && tally->fired;
}

/* The caller holds the user's lock. Returns whether the unit fires. */
INLINE bool count_match(struct tally *tally, const struct monitor_unit *unit, __u64 now)
{
    if (tally->id != unit->id)
        *tally = (struct tally){.id = unit->id};
    if (unit->within_ns && now > tally->window_start_ns + unit->within_ns)
        tally->count = 0;
    if (!tally->count)
        tally->window_start_ns = now;
    tally->matches++;
    if (++tally->count < unit->threshold)
        return false;
    tally->count = 0;
    tally->fired++;
    return true;
}

struct monitor_run {
    const struct access *access;
    const struct verdict *verdict;
    const struct monitor_bank *bank;
    __u32 count;
    __u32 units; /* a bit for each; see visit_unit */
};

/* The caller holds the user. Returns whether the unit fires. */
INLINE bool count_for(struct user_record *user, __u32 uid, const struct monitor_unit *unit)
{
    /* A descriptor may be older than the gate's first monitor. */
    struct tallies *tallies = provide_tallies(uid) ? tallies_of(user, uid) : NULL;

    if (!tallies)
        return false;
    __u64 now = bpf_ktime_get_boot_ns();
    struct tally *tally = &tallies->of[unit_index(unit->tally)];

    bpf_spin_lock(&user->lock);
    bool fires = count_match(tally, unit, now);
    if (fires && unit->action == ACTION_LOCKOUT && !user->locked_out_by) {
        user->locked_out_by = unit->id;
        __sync_fetch_and_add(&state.lockouts, 1);
    }
    bpf_spin_unlock(&user->lock);
    return fires;
}

/* Returns whether the unit fires. */
INLINE bool step_unit(__u32 uid, const struct monitor_unit *unit)
{
    /* A descriptor that was opened before `load` does not hold its opener's record. */
    struct user_record *user = hold_user(uid);

    if (!user)
        return false;
    const bool fires = count_for(user, uid, unit);

    release_user(user);
    return fires;
}

/* The first of two rounds picks the units, so that one access cannot both arm a unit and count for
 * it. The second counts, and leaves those that fire. */
static long visit_unit(__u32 visit, void *context)
{
    struct monitor_run *run = context;
    const __u32 index = visit % run->count;
    const struct monitor_unit *unit = &run->bank->units[unit_index(index)];

    if (visit >= run->count) {
        if (run->units >> index & 1 && !step_unit(run->access->uid, unit))
            run->units &= ~(1U << index);
    } else if (unit_matches(unit, access_word(run->access, run->verdict), run->access) &&
               is_armed(run->bank, unit, run->access->uid)) {
        run->units |= 1U << index;
    }
    return 0;
}

/* Not part of visit_unit, whose stack would come on top of the log's. */
INLINE void act(const struct monitor_run *run)
{
#pragma nounroll
    for (__u64 i = 0; i < MAX_MONITORS && run->units; i++) {
        const struct monitor_unit *unit = &run->bank->units[i];

        if (!(run->units >> i & 1))
            continue;
        log_event(run->access, run->verdict, unit->id);
        if (unit->action == ACTION_SIGNAL)
            bpf_send_signal(unit->signal);
    }
}

SUBROUTINE int run_monitors(struct access *access, const struct verdict *verdict, __u64 buffer,
                            __u32 generation, __u32 count)
{
    if (!access)
        return 0;
    peek_at_value(access, buffer);
    if (count & AUDIT_WRITES && !verdict && access->operation == OP_WRITE)
        log_event(access, NULL, 0);
    count &= ~(AUDIT_WRITES | GRANTS_SELF_TEST);

    const struct monitor_bank *bank = map_at(&monitors, generation & 1);

    if (bank && any_unit_matches(bank, count, access_word(access, verdict), access)) {
        struct monitor_run run = {access, verdict, bank, count, 0};

        /* `units` as in run_query, and `count` so that the loop is verified only once. */
        hide_from_verifier(&run.count, sizeof(run.count) + sizeof(run.units));
        bpf_loop(2 * run.count, visit_unit, &run, 0);
        act(&run);
    }
    return 0;
}

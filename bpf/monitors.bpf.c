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

INLINE const struct monitor_bank *bank_of(__u32 generation)
{
    return map_at(&monitors, generation & 1);
}

/* A bit for each unit that matches. */
SUBROUTINE int matching_units(__u32 generation, __u32 count, __u64 access, __u64 value, __u32 uid)
{
    const struct monitor_bank *bank = bank_of(generation);
    const __u64 in_use = opaque(count);
    int matching = 0;

    if (!bank || in_use > MAX_MONITORS)
        return 0;
#pragma nounroll
    for (__u64 i = 0; i < in_use; i++) {
        const struct monitor_unit *unit = &bank->units[i];

        if (matches(&unit->access, access) && matches(&unit->value, value) &&
            matches(&unit->user, uid) && !unit->disabled)
            matching |= 1 << i;
    }
    return matching;
}

/* The loader keeps indexes in range. This shows the verifier, in a form that clang cannot move. */
INLINE __u64 unit_index(__u64 index)
{
    asm volatile("if %0 < %1 goto +1; %0 = 0" : "+r"(index) : "i"(MAX_MONITORS));
    return index;
}

INLINE const struct monitor_unit *unit_at(__u32 generation, __u32 index)
{
    const struct monitor_bank *bank = bank_of(generation);

    if (!bank)
        return NULL;
    return &bank->units[unit_index(index)];
}

INLINE struct tally *tally_of(struct user_record *user, const struct monitor_unit *unit)
{
    if (!user || !unit)
        return NULL;
    return &user->tallies[unit_index(unit->tally)];
}

INLINE bool is_armed(__u32 generation, __u32 index, __u32 uid)
{
    const struct monitor_unit *unit = unit_at(generation, index);

    if (!unit || !unit->after)
        return true;
    const struct monitor_unit *other = unit_at(generation, unit->after - 1U);
    const struct tally *tally = tally_of(map_at(&users, uid), other);
    return other && tally && tally->id == other->id && tally->fired;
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
    __u32 generation;
    __u32 count;
    __u32 units;
};

INLINE void step_unit(const struct monitor_run *run, __u32 index)
{
    const struct monitor_unit *unit = unit_at(run->generation, index);
    /* A descriptor that was opened before `load` does not hold its opener's record. */
    struct user_record *user = unit ? hold_user(run->access->uid) : NULL;
    if (!user)
        return;
    __u64 now = bpf_ktime_get_boot_ns();
    struct tally *tally = &user->tallies[unit_index(unit->tally)];

    bpf_spin_lock(&user->lock);
    bool fires = count_match(tally, unit, now);
    if (fires && unit->action == ACTION_LOCKOUT && !user->locked_out_by) {
        user->locked_out_by = unit->id;
        __sync_fetch_and_add(&state.lockouts, 1);
    }
    bpf_spin_unlock(&user->lock);
    release_user(user);

    if (!fires)
        return;
    log_event(run->access, run->verdict, unit->id);
    if (unit->action == ACTION_SIGNAL)
        bpf_send_signal(unit->signal);
}

/* The first of two rounds drops the units that are not armed, so that one access cannot both arm a
 * unit and count for it. */
static long visit_unit(__u32 visit, void *context)
{
    struct monitor_run *run = context;
    __u32 index = visit % run->count;

    if (!(run->units >> index & 1))
        return 0;
    if (visit >= run->count)
        step_unit(run, index);
    else if (!is_armed(run->generation, index, run->access->uid))
        run->units &= ~(1U << index);
    return 0;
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
    int units =
        matching_units(generation, count, access_word(access, verdict), access->value, access->uid);
    if (units) {
        struct monitor_run run = {access, verdict, generation, count, (__u32)units};

        bpf_loop(2 * count, visit_unit, &run, 0);
    }
    return 0;
}

/* Who may write the counters that several CPUs share. Each unit has one owner in each domain: a
 * user claims it by starting any of its counters, and owns it until they have stopped the last.
 * Pure, so that the proofs and unit tests compile it too. */
#pragma once

#include "bpf/state.h"

#include <stdbool.h>

struct unit_write {
    __u64 value;
    __u32 writer; /* an owner, plus one */
    __u8 role;
    __u8 unit;
    __u8 box;
    __u8 index; /* of the counter in its box */
};

#define BOXES_PER_WORD (64 / COUNTERS_PER_BOX)
#define WHOLE_BOX ((1ULL << COUNTERS_PER_BOX) - 1)

INLINE bool role_is_select(__u32 role)
{
    return role >= ROLE_BOX_SELECT && role <= ROLE_BOX_SELECT_ANY;
}

INLINE bool role_is_box_control(__u32 role)
{
    return role == ROLE_BOX_CONTROL || role == ROLE_BOX_CONTROL_8;
}

INLINE bool role_is_freeze(__u32 role)
{
    return role >= ROLE_FREEZE_31;
}

/* Any of these bits starts the counter of a select. */
INLINE __u64 starting_bits(__u32 role)
{
    if (role == ROLE_BOX_SELECT)
        return 1ULL << 22;
    return role == ROLE_BOX_SELECT_31 ? 1ULL << 31 : ~0ULL;
}

INLINE bool clears_selects(__u32 role, __u64 value)
{
    return (role == ROLE_BOX_CONTROL && value & 1) ||
           (role == ROLE_BOX_CONTROL_8 && value >> 8 & 1);
}

/* What to write to a global control so that the boxes count. */
INLINE __u64 thawing_value(__u32 role)
{
    if (role == ROLE_FREEZE_0)
        return 0;
    return role == ROLE_FREEZE_63 ? 1ULL << 61 : 1ULL << 29;
}

INLINE bool freezes(__u32 role, __u64 value)
{
    if (role == ROLE_FREEZE_UNLESS_29)
        return !(value >> 29 & 1);
    if (role == ROLE_FREEZE_0)
        return value & 1;
    return role == ROLE_FREEZE_UNSEEN || value >> (role == ROLE_FREEZE_63 ? 63 : 31) & 1;
}

/* The global control acts on these three, and on the boxes that MSRs do not reach. */
#define FOR_EACH_FROZEN_UNIT(unit) for (__u32(unit) = UNIT_CACHE; (unit) <= UNIT_PCU; (unit)++)

/* Whether the write would disturb an event of the kernel's perf. */
INLINE bool disturbs_perf(const struct domain *domain, const struct unit_write *write)
{
    __u32 events = domain->units[write->unit % UNITS].perf_events;

    if (!role_is_freeze(write->role))
        return events;
    FOR_EACH_FROZEN_UNIT(unit)
    events |= domain->units[unit].perf_events;
    return events && freezes(write->role, write->value);
}

/* A freeze disturbs every other owner. A thaw disturbs the one who froze, if they have counters. */
INLINE __u32 unit_under_freeze(const struct domain *domain, const struct unit_write *write)
{
    const __u32 freezer = domain->units[UNIT_FREEZE].owner;
    const bool freezing = freezes(write->role, write->value);

    FOR_EACH_FROZEN_UNIT(unit)
    {
        const __u32 owner = domain->units[unit].owner;

        if (owner && owner != write->writer && (freezing || owner == freezer))
            return unit;
    }
    return UNITS;
}

/* The unit of another user's that the write would disturb, or UNITS. */
INLINE __u32 disturbed_unit(const struct domain *domain, const struct unit_write *write)
{
    const __u32 owner = domain->units[write->unit % UNITS].owner;

    if (role_is_freeze(write->role))
        return unit_under_freeze(domain, write);
    return owner && owner != write->writer ? write->unit % UNITS : UNITS;
}

INLINE void note_freeze(struct unit_claim *claim, const struct unit_write *write)
{
    const __u64 thawing = thawing_value(write->role);

    if (write->role == ROLE_FREEZE_UNSEEN)
        return;
    if (freezes(write->role, write->value))
        claim->owner = write->writer;
    else if ((write->value & thawing) == thawing)
        claim->owner = 0;
}

/* The loader admits no box beyond MAX_BOXES, but the verifier must see the bound. */
INLINE __u64 word_of_box(__u64 box)
{
    __u64 word = box / BOXES_PER_WORD;

#ifdef __bpf__
    asm volatile("" : "+r"(word));
#endif
    return word < RUNNING_WORDS ? word : 0;
}

/* Records a write that disturbs nobody. The caller has held the domain's lock since it asked. */
INLINE void note_unit_write(struct domain *domain, const struct unit_write *write)
{
    struct unit_claim *claim = &domain->units[write->unit % UNITS];
    const __u64 word = word_of_box(write->box);
    const __u32 shift = write->box % BOXES_PER_WORD * COUNTERS_PER_BOX;
    const __u64 counter = 1ULL << (shift + write->index % COUNTERS_PER_BOX);
    __u64 running = 0;

    if (role_is_freeze(write->role)) {
        note_freeze(claim, write);
        return;
    }
    if (role_is_select(write->role)) {
        claim->running[word] &= ~counter;
        if (write->value & starting_bits(write->role))
            claim->running[word] |= counter;
    } else if (clears_selects(write->role, write->value)) {
        claim->running[word] &= ~(WHOLE_BOX << shift);
    } else {
        return;
    }
    for (__u32 i = 0; i < RUNNING_WORDS; i++)
        running |= claim->running[i];
    if (!claim->owner)
        claim->disturbed = false;
    claim->owner = running ? write->writer : 0;
}

/* Ends the claim if it is that of `owner`, which is a uid, a JOB_OWNER or ANY_USER. */
INLINE void release_unit(struct unit_claim *claim, __u32 owner)
{
    if (owner != ANY_USER && claim->owner != owner + 1)
        return;
    claim->owner = 0;
    for (__u32 i = 0; i < RUNNING_WORDS; i++)
        claim->running[i] = 0;
}

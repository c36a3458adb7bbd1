/* One access as the decision sees it. */
#pragma once

#include "bpf/abi.h"

/* Who opened a descriptor, in ids of the initial user namespace, and for which CPU. */
struct opener {
    __u64 file;
    __u64 groups; /* the address of the sorted supplementary groups */
    __u32 group_count;
    __u32 uid;
    __u32 gid;
    __u32 cpu;
};

enum value_state {
    VALUE_UNREAD,  /* REASON_NEEDS_RUN asks the caller to fetch it and to come back */
    VALUE_FIXED,   /* it is the value that the driver will write */
    VALUE_MUTABLE, /* someone could still change it */
};

struct query {
    struct opener opener;
    __u64 ticket;
    __u64 value;
    __u32 msr;
    __u8 operation;
    __u8 value_state;
    __u8 known; /* enum known_field, for the log */
    /* The answer. The rule's own fields are set when it allows the access. */
    __u8 rule_flags;
    __u8 role;
    __u8 counter;
    __u16 reserved;
    __u32 ruleset;
    struct verdict verdict;
};

/* The two cells where a rule may lie. The first spreads a run of registers evenly, and the second
 * at random. */
INLINE __u32 rule_slot(const struct policy_header *header, __u64 key, int second)
{
    __u64 hash = key * header->seed;

    if (second)
        hash = (hash ^ hash >> 32) * header->seed;
    return 1 + (__u32)((hash >> 32) * header->rule_slots >> 32);
}

/* A ticket remembers the last rulesets that were found to apply to a descriptor, and the policy
 * that they belong to. It is one word, so that racing threads never see half of it. */
#define TICKET_RULESETS 3
#define TICKET_RULESET_BITS 12
#define TICKET_GENERATION_SHIFT (TICKET_RULESETS * TICKET_RULESET_BITS)
#define MAX_GENERATION ((1U << (64 - TICKET_GENERATION_SHIFT)) - 1)
_Static_assert(MAX_RULESETS == (1 << TICKET_RULESET_BITS) - 1, "a ruleset fills its field");

INLINE __u64 empty_ticket(const struct policy_header *header)
{
    return (__u64)header->generation << TICKET_GENERATION_SHIFT;
}

INLINE __u64 ticket_generation(__u64 ticket)
{
    return ticket >> TICKET_GENERATION_SHIFT;
}

/* 0 where the ticket ends. */
INLINE __u32 ticket_ruleset(__u64 ticket, __u32 index)
{
    return ticket >> (index * TICKET_RULESET_BITS) & MAX_RULESETS;
}

INLINE __u64 ticket_with(__u64 ticket, __u32 ruleset)
{
    const __u64 rulesets = (1ULL << TICKET_GENERATION_SHIFT) - 1;

    if (ticket_ruleset(ticket, 0) == ruleset)
        return ticket;
    return (ticket & ~rulesets) | ((ticket << TICKET_RULESET_BITS | ruleset) & rulesets);
}

/* What the files under policy/ hold, once parsed. policy/README.md describes the files. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One bit for each entry of catalog.features. */
typedef unsigned __int128 feature_set;
#define MAX_FEATURES 128

enum cpuid_register {
    EAX,
    EBX,
    ECX,
    EDX,
};

struct condition {
    feature_set needs;  /* all of them */
    feature_set unless; /* none of them */
};

struct feature {
    const char *name;
    feature_set members; /* its own bit, or those of a bundle */
    /* If the feature has a mask, CPUID decides: it is present if those bits are at least
     * `at_least`. */
    struct condition when;
    uint32_t leaf, subleaf, mask, at_least;
    enum cpuid_register word;
};

/* What a register or a field is repeated for, or takes its width from. */
enum counter_class {
    NO_COUNTER,
    GENERAL_COUNTER,
    FIXED_COUNTER,
};

enum field_unit {
    UNIT_NONE,
    UNIT_POWER,
    UNIT_RATIO,
};

/* Which other CPUs have the same copy of a register. Stored plans hold these numbers. */
enum sharing {
    SHARED_BY_NONE,
    SHARED_BY_PACKAGE,
    SHARED_BY_CORE,   /* the SMT siblings */
    SHARED_BY_MODULE, /* the cores around one L2 cache */
    SHARED_BY_L3,
    SHARED_BY_DIE,
    SHARINGS,
};

struct field {
    const char *name;   /* with # where the counter's number goes */
    const char *effect; /* what setting it would do; may be NULL */
    bool dangerous;
    uint64_t mask; /* for counter 0 */
    struct condition when;
    enum counter_class each, width;
    unsigned step;
    uint32_t only; /* the instances of the register that have it */
    enum field_unit unit;
};

/* The fields of a box's register that profiles may write, in this order. */
enum box_field {
    BOX_COUNTING,
    BOX_ALL_THREADS, /* unless all of these bits are set, the count is of some cores alone */
    BOX_THREAD,
    BOX_INTERRUPT,
    BOX_FIELDS,
};

/* Where the machine says how many boxes of a kind it has: in a register, or in EBX of a leaf. */
struct box_count {
    struct condition when;
    uint32_t msr, leaf;
    uint64_t mask;
};

/* Stands for the global control among the types of box in a discovery table, which have 16 bits. */
#define TABLE_GLOBAL 0x10000

struct register_type {
    const char *name; /* with # where the counter's number goes */
    uint32_t msr;
    enum counter_class each;
    struct condition when;
    feature_set only_with; /* profiles grant it only with these; a rule may name it anywhere */
    uint32_t only;         /* the instances that a profile may grant */
    unsigned count, step;
    enum role role;
    unsigned counter;
    bool about_counters;                 /* it has no role, but tells what the counters' users do */
    uint8_t sharings;                    /* one bit for each enum sharing that may apply */
    feature_set sharing_needs[SHARINGS]; /* the features that each of those needs */
    feature_set fixed_unit;              /* with these features, a count is 2^-unit_exponent J */
    unsigned unit_exponent;
    const struct field *fields;
    size_t field_count;
    /* The rest is for uncore.yaml, where a member of the series is a box. */
    bool of_box;
    bool in_table; /* a discovery table tells where its boxes are, and `msr` is an offset */
    uint8_t index_in_box;
    enum uncore_unit unit;
    unsigned first_index; /* of the member at `msr` */
    unsigned counted;     /* the index in catalog.box_counts, plus one; 0 if `count` holds */
    uint32_t table_type;
};

/* Whether a set of 32 members, such as register_type.only, has this one. Those beyond go with all.
 */
static inline bool includes_member(uint32_t members, unsigned index)
{
    return index < 32 ? members >> index & 1 : members == UINT32_MAX;
}

/* One address of a register type. */
struct known_register {
    uint32_t msr; /* first, for by_leading_u32 */
    unsigned index;
    const struct register_type *type;
    char *name;
};

/* The properties of one logical CPU that decide which registers it has. */
struct core {
    feature_set features;
    uint32_t general, fixed; /* one bit for each counter */
    unsigned general_width, fixed_width;
    uint32_t absent_events;
};

struct core_design {
    const char *name;
    /* used in place of CPUID under --cpu, with the features that CPUID would report */
    struct core usual;
    feature_set has;
};

struct model {
    const char *name;
    const char *vendor;
    unsigned family;
    bool numbers[256];
    feature_set has;
    feature_set usual; /* as in core_design, for what CPUID reports of the model and not its core */
    feature_set lacks; /* features to remove from those of its core designs */
    const struct core_design *core;
    const struct core_design *efficiency_core; /* NULL unless hybrid */
    /* as earlier releases knew it: without the features under `added` */
    struct core released;
};

struct vendor {
    const char *name; /* as CPUID spells it */
    feature_set has;
    const struct core_design *unknown_core;
};

/* A field in which the CPU reports a number. Zero means that the CPU does not report it. */
struct reported_field {
    uint32_t msr;
    uint32_t divisor;
    uint64_t mask; /* 0: there is no such field */
};

#define MAX_FALLBACKS 2

struct reported_limit {
    struct reported_field field;
    /* If the CPU reports nothing in `field`, the greatest of these is used. */
    struct reported_field fallbacks[MAX_FALLBACKS];
};

struct profile_bound {
    uint64_t mask;
    struct reported_limit min, max;
};

struct profile_entry {
    const struct register_type *type;
    bool writable, keep;
    uint64_t must_set; /* in any value but zero */
    uint64_t fields;   /* one bit for each of type->fields */
    struct profile_bound bounds[MAX_BOUNDS];
    size_t bound_count;
};

struct profile {
    const char *name;
    bool internal;    /* only for other profiles to include */
    bool reserved;    /* a site may not give this name to a profile of its own */
    bool replaceable; /* a grant's own rule for a register takes the place of the profile's */
    struct profile_entry *entries;
    size_t entry_count;
};

struct danger {
    bool is_error; /* else a warning */
    uint32_t first, last, step;
    struct condition when;
    const char *read, *write; /* what the access would do; NULL if harmless */
    /* A rule with exactly this `keep`, and no bit beyond harmless_bits, needs no `unsafe: true`. */
    bool has_exception, harmless_keep;
    uint64_t harmless_bits;
};

struct catalog {
    struct feature *features;
    struct register_type *types;
    /* sorted; one address may hold different registers on different models */
    struct known_register *registers;
    struct core_design *designs;
    struct vendor *vendors;
    struct model *models;
    struct profile *profiles;
    struct danger *dangers;
    struct box_count *box_counts;
    size_t feature_count, type_count, register_count, design_count, vendor_count, model_count;
    size_t profile_count, danger_count, box_count_count;
};

static inline uint64_t bit_range(unsigned low, unsigned high)
{
    return (UINT64_MAX >> (63 - high)) & (UINT64_MAX << low);
}

static inline uint64_t field_value(uint64_t value, uint64_t mask)
{
    return (value & mask) >> __builtin_ctzll(mask);
}

#include "tools/stat/means.h"

#include "bpf/uncore_claims.h"
#include "cpu/probe/hardware.h"
#include "util/memory.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#define ON 0x400000 /* the enable bit of most selects */
#define LEAF_RDT 0xf
#define LEAF_AMD_PERFMON 0x80000022
#define RDT_LEAST_WIDTH 24
#define RDT_AMD_WIDTH 44 /* where CPUID gives none */

#define HOME_AGENTS(name, on)                                           \
    {                                                                   \
        name, "UNC_*_CHA#_*", "cha", "the home agents' requests", NULL, \
            {(on) | 0x350, (on) | 0xc50}, 0, UNIT_CACHE                 \
    }
#define ARBITER(name, boxes)                                                              \
    {                                                                                     \
        name, boxes, "arb", "the arbiter's requests", "not every request reaches memory", \
            {[BOTH_WAYS] = ON | 0x181}, 0, UNIT_UBOX                                      \
    }

static const struct means all_means[] = {
    {"uncore-zen4",
     "UNC_ZEN4_UMC#_*",
     "umc",
     "the memory controllers' commands",
     NULL,
     {0x8000010a, 0x8000020a},
     0,
     UNIT_UMC},
    {"uncore-four-df",
     "UNC_ZEN2_DF#_*",
     "fabric",
     "the data fabric's transfers",
     "four counters take turns on eight channels",
     {[BOTH_WAYS] = ON | 0x3807},
     0,
     UNIT_FABRIC},
    HOME_AGENTS("uncore-skx", ON),
    HOME_AGENTS("uncore-icx", ON),
    HOME_AGENTS("uncore-spr", 0),
    HOME_AGENTS("uncore-gnr", 0),
    /* The filter holds the opcode of a data read. */
    {"uncore-hsx",
     "UNC_HSX_CBO#_*",
     "cbo",
     "the cache boxes' misses and evictions",
     "it leaves out prefetches, reads for ownership and devices",
     {ON | 0x335, ON | 0x137},
     0x182 << 20,
     UNIT_CACHE},
    ARBITER("uncore-at-0x3b0", "UNC_SNB_ARB_*"),
    ARBITER("uncore-adl", "UNC_ADL_ARB#_*"),
    ARBITER("uncore-mtl", "UNC_MTL_HAC_ARB#_*"),
    {"rdt-traffic",
     "IA32_QM_*",
     "rdt",
     "RDT's monitor",
     "it sees only what passes through the L3 cache",
     {[BOTH_WAYS] = 2},
     0,
     UNIT_RDT},
};

const struct means *means_after(const struct machine *machine, const struct means *previous)
{
    for (const struct means *means = previous ? previous + 1 : all_means;
         means < all_means + COUNT_OF(all_means); means++) {
        if (machine_has(machine, means->feature))
            return means;
    }
    return NULL;
}

static void add_register(struct box *box, const struct register_type *type, uint32_t msr)
{
    box->type = type;
    if (role_is_select(type->role)) {
        box->selects[type->index_in_box] = msr;
        box->select_role = type->role;
        box->counter_count = MAX(box->counter_count, type->index_in_box + 1U);
    } else if (type->role == ROLE_BOX_COUNT) {
        box->counts[type->index_in_box] = msr;
        box->width =
            type->field_count ? (unsigned)__builtin_popcountll(type->fields[BOX_COUNTING].mask) : 0;
    } else if (role_is_box_control(type->role)) {
        box->control = msr;
    } else if (strstr(type->name, "_FILTER1")) {
        box->filter = msr;
    }
}

unsigned means_find_boxes(const struct means *means, const struct machine *machine,
                          struct box boxes[MAX_BOXES])
{
    const struct catalog *catalog = catalog_get();
    unsigned count = 0;

    memset(boxes, 0, MAX_BOXES * sizeof(*boxes));
    for (const struct register_type *type = catalog->types;
         type < catalog->types + catalog->type_count; type++) {
        if (!type->of_box || !machine_meets(machine, &type->when) ||
            fnmatch(means->boxes, type->name, 0) != 0)
            continue;
        for (unsigned at = 0; at < type->count; at++)
            add_register(&boxes[type->first_index + at], type, type->msr + at * type->step);
        count = MAX(count, type->first_index + type->count);
    }
    return count;
}

struct inquiry {
    const struct machine *machine;
    struct traffic_facts facts;
};

static void ask_cpuid(unsigned cpu, void *context)
{
    struct inquiry *inquiry = context;
    struct traffic_facts *facts = &inquiry->facts;
    const bool amd = machine_has(inquiry->machine, "amd");
    uint32_t words[4];

    (void)cpu;
    inquiry->machine->hardware->cpuid(LEAF_RDT, 1, words);
    facts->rdt_bytes = words[EBX];
    facts->rdt_width =
        amd && !(uint8_t)words[EAX] ? RDT_AMD_WIDTH : RDT_LEAST_WIDTH + (uint8_t)words[EAX];
    inquiry->machine->hardware->cpuid(LEAF_AMD_PERFMON, 0, words);
    facts->channels = (unsigned)__builtin_popcount(words[ECX]);
    facts->counters_per_channel =
        facts->channels ? (uint8_t)(words[EBX] >> 16) / facts->channels : 0;
}

struct traffic_facts traffic_facts_of(const struct machine *machine, unsigned cpu)
{
    struct inquiry inquiry = {.machine = machine};
    struct cpuset one = {0};

    cpuset_add(&one, cpu);
    machine->hardware->on_each_cpu(&one, ask_cpuid, &inquiry);
    return inquiry.facts;
}

/* The channels' events lie 0x40 apart, and an event's bits from 8 on lie at 32. */
uint64_t fabric_code(const struct means *means, unsigned channel)
{
    const uint64_t step = channel * 0x40ULL;

    return means->codes[BOTH_WAYS] | (step & 0xff) | step >> 8 << 32;
}

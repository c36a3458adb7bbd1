#include "cpu/probe/cpuid.h"

#include "cpu/catalog/catalog.h"

#include <string.h>
#include <sys/param.h>

/* Beyond these, the counters' addresses run into other registers, whatever CPUID says. */
#define GENERAL_CAP 10
#define FIXED_CAP 7
#define AMD_COUNTERS 6

#define LEAF_PERFMON 0xa
#define LEAF_CORE_TYPE 0x1a
#define LEAF_PERFMON_EXTENDED 0x23
#define LEAF_AMD_PERFMON 0x80000022
#define CORE_TYPE_ATOM 0x20

static uint32_t bits_of(uint32_t word, unsigned low, unsigned high)
{
    return (uint32_t)field_value(word, bit_range(low, high));
}

static uint32_t first_counters(uint32_t count, uint32_t cap)
{
    return (1U << MIN(count, cap)) - 1;
}

struct cpu_model probe_model(const struct hardware *hardware)
{
    struct cpu_model model = {0};
    uint32_t words[4];

    hardware->cpuid(0, 0, words);
    memcpy(model.vendor, (uint32_t[]){words[EBX], words[EDX], words[ECX]}, 3 * sizeof(uint32_t));
    hardware->cpuid(1, 0, words);
    model.family = bits_of(words[EAX], 8, 11);
    model.number = bits_of(words[EAX], 4, 7);
    if (model.family >= 6)
        model.number |= bits_of(words[EAX], 16, 19) << 4;
    if (model.family == 15)
        model.family += bits_of(words[EAX], 20, 27);
    return model;
}

static void probe_features(const struct hardware *hardware, struct core *core)
{
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->feature_count; i++) {
        const struct feature *feature = &catalog->features[i];
        uint32_t words[4];

        if (!feature->mask || !core_meets(core, &feature->when))
            continue;
        hardware->cpuid(feature->leaf, feature->subleaf, words);
        if (field_value(words[feature->word], feature->mask) >= feature->at_least)
            core->features |= feature->members;
    }
}

static bool has(const struct core *core, const char *feature)
{
    return core->features & feature_named(feature);
}

static void probe_intel_counters(const struct hardware *hardware, struct core *core)
{
    uint32_t words[4];

    hardware->cpuid(LEAF_PERFMON, 0, words);
    uint32_t version = bits_of(words[EAX], 0, 7);

    if (!version)
        return;
    core->general = first_counters(bits_of(words[EAX], 8, 15), GENERAL_CAP);
    core->general_width = bits_of(words[EAX], 16, 23);
    core->absent_events = words[EBX] | ~first_counters(bits_of(words[EAX], 24, 31), 31);
    if (version >= 2) {
        core->fixed = first_counters(bits_of(words[EDX], 0, 4), FIXED_CAP);
        core->fixed_width = bits_of(words[EDX], 5, 12);
    }
    if (version >= 5)
        core->fixed |= words[ECX];
    if (has(core, "counter-bitmaps")) {
        hardware->cpuid(LEAF_PERFMON_EXTENDED, 1, words);
        core->general = words[EAX];
        core->fixed = words[EBX];
    }
    core->general &= first_counters(GENERAL_CAP, GENERAL_CAP);
    core->fixed &= first_counters(FIXED_CAP, FIXED_CAP);
}

static void probe_amd_counters(const struct hardware *hardware, struct core *core)
{
    uint32_t words[4];
    uint32_t count = has(core, "amd-core-counters") ? AMD_COUNTERS : 0;

    if (has(core, "amd-perfmon-2")) {
        hardware->cpuid(LEAF_AMD_PERFMON, 0, words);
        count = bits_of(words[EBX], 0, 3);
    }
    core->general = first_counters(count, AMD_COUNTERS);
    core->general_width = 48;
}

static void add_design(const struct hardware *hardware, const struct model *model,
                       struct core *core)
{
    const struct core_design *design = model->core;
    uint32_t words[4];

    if (model->efficiency_core) {
        hardware->cpuid(LEAF_CORE_TYPE, 0, words);
        if (bits_of(words[EAX], 24, 31) == CORE_TYPE_ATOM) {
            design = model->efficiency_core;
        } else if (core->general && has(core, "hybrid") && !has(core, "counter-bitmaps")) {
            /* Leaf 0xA reports only the counters that both types of core have. As Linux does, add
             * two general counters and one fixed counter for a performance core. */
            core->general |= (core->general << 2) & design->usual.general;
            core->fixed |= (core->fixed << 1) & design->usual.fixed;
        }
    }
    core->features |= model->has | (design->has & ~model->lacks);
}

struct core probe_core(const struct hardware *hardware, feature_set features,
                       const struct model *model)
{
    struct core core = {.features = features};

    probe_features(hardware, &core);
    if (has(&core, "intel"))
        probe_intel_counters(hardware, &core);
    if (has(&core, "amd"))
        probe_amd_counters(hardware, &core);
    if (model)
        add_design(hardware, model, &core);
    return core;
}

#include "compile/limits.h"

#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* The smallest power unit is 2^-15 W, so every unit is a whole number of 2^-15 mW. */
#define POWER_UNIT_SHIFT 15
#define USUAL_POWER_EXPONENT 3
#define POWER_UNIT_BITS bit_range(0, 3)
#define BUS_KILOHERTZ 100000

/* One step of a field is step / per of the limit's unit. */
struct scale {
    uint64_t step, per;
};

/* The least and the greatest value of something on some CPUs. */
struct spread {
    uint64_t lowest, highest;
};

/* 0, KNOWN_AT_LOAD or a negative errno. */
static int field_on_cpu(const struct resolver *resolver, unsigned cpu,
                        const struct reported_field *field, uint64_t *number)
{
    const struct machine *machine = resolver->machine;

    if (!machine_has_register(machine, machine_register(machine, field->msr)))
        return -ERANGE;
    if (for_another_machine(resolver))
        return KNOWN_AT_LOAD;
    struct register_reading reading = machine_reading(machine, cpu, field->msr);

    /* EIO means that the CPU lacks the register, so `load` will fail to read it too. Any other
     * error, such as a lack of privilege, says nothing about what `load` will find. */
    if (reading.status && reading.status != -EIO && resolver->purpose != RESOLVE_TO_ENFORCE)
        return KNOWN_AT_LOAD;
    *number = field_value(reading.value, field->mask) / field->divisor;
    return reading.status;
}

static int limit_on_cpu(const struct resolver *resolver, unsigned cpu,
                        const struct reported_limit *limit, uint64_t *number)
{
    int status = field_on_cpu(resolver, cpu, &limit->field, number);

    if (status || *number)
        return status;
    for (size_t i = 0; i < MAX_FALLBACKS && limit->fallbacks[i].mask && !status; i++) {
        uint64_t fallback = 0;

        status = field_on_cpu(resolver, cpu, &limit->fallbacks[i], &fallback);
        *number = MAX(*number, fallback);
    }
    return status;
}

static int limit_on_cpus(const struct resolver *resolver, const struct cpuset *cpus,
                         const struct reported_limit *limit, struct spread *spread)
{
    struct cpuset asked = cpuset_intersection(cpus, &resolver->machine->online);

    if (!cpuset_count(&asked))
        asked = resolver->machine->online;
    *spread = (struct spread){UINT64_MAX, 0};
    FOR_EACH_CPU (cpu, &asked) {
        uint64_t number = 0;
        int status = limit_on_cpu(resolver, cpu, limit, &number);

        if (status)
            return status;
        spread->lowest = MIN(spread->lowest, number);
        spread->highest = MAX(spread->highest, number);
    }
    return 0;
}

static int tightest_limit(const struct resolver *resolver, const struct cpuset *cpus,
                          const struct reported_limit *limit, bool lower, __u64 *number)
{
    struct spread spread;

    if (!limit->field.mask)
        return 0;
    int status = limit_on_cpus(resolver, cpus, limit, &spread);

    if (status)
        return status;
    *number = lower ? spread.highest : spread.lowest;
    return spread.lowest ? 0 : -ERANGE;
}

int reported_bound(const struct resolver *resolver, const struct cpuset *cpus,
                   const struct profile_bound *wanted, struct bound *bound)
{
    *bound = (struct bound){.mask = wanted->mask,
                            .max = field_value(wanted->mask, wanted->mask),
                            .shift = (unsigned)__builtin_ctzll(wanted->mask)};
    int status = tightest_limit(resolver, cpus, &wanted->min, true, &bound->min);

    if (!status)
        status = tightest_limit(resolver, cpus, &wanted->max, false, &bound->max);
    return !status && bound->min > bound->max ? -ERANGE : status;
}

static int read_power_unit(struct resolver *resolver, struct fault_place place)
{
    const struct machine *machine = resolver->machine;
    const struct known_register *units = register_named("MSR_RAPL_POWER_UNIT");
    bool multiplies = machine_has(machine, "rapl-multiplies");
    const struct reported_limit unit = {.field = {units->msr, 1, POWER_UNIT_BITS}};
    struct spread exponent = {0};
    int status = limit_on_cpus(resolver, &machine->online, &unit, &exponent);

    if (status == KNOWN_AT_LOAD && multiplies)
        return fault_at(place,
                        "cannot convert watts: this model has no usual unit; check as root on it");
    if (status == KNOWN_AT_LOAD) {
        caveat_at(place.file, place.line,
                  "watts are shown in the usual unit of 1/8 W; loading uses the machine's own");
        exponent.lowest = exponent.highest = USUAL_POWER_EXPONENT;
    } else if (status) {
        return fault_at(place, "cannot convert watts: reading %s: %s", units->name,
                        strerror(-status));
    }
    if (exponent.lowest != exponent.highest)
        return fault_at(place, "cannot convert watts: %s differs between CPUs", units->name);
    resolver->power_unit = multiplies ? 1ULL << (POWER_UNIT_SHIFT + exponent.lowest)
                                      : 1000ULL << (POWER_UNIT_SHIFT - exponent.lowest);
    return 0;
}

static bool field_has_unit(const struct machine *machine, uint32_t msr, uint64_t mask,
                           enum field_unit unit)
{
    const struct known_register *reg = machine_register(machine, msr);

    if (!reg || !machine_has_register(machine, reg))
        return false;
    for (size_t i = 0; i < reg->type->field_count; i++) {
        if (reg->type->fields[i].mask == mask && reg->type->fields[i].unit == unit)
            return unit != UNIT_RATIO || machine_has(machine, "bus-100mhz");
    }
    return false;
}

static int find_scale(struct resolver *resolver, struct fault_place place, uint32_t msr,
                      uint64_t mask, enum limit_unit unit, struct scale *scale)
{
    const struct machine *machine = resolver->machine;
    bool watts = unit == LIMIT_MILLIWATT;

    *scale = (struct scale){1, 1};
    if (unit == LIMIT_PLAIN)
        return 0;
    if (!field_has_unit(machine, msr, mask, watts ? UNIT_POWER : UNIT_RATIO)) {
        AUTO_FREE char *name = describe_register(machine, msr);

        return fault_at(place, "bits %d-%d of %s hold no known %s on %s; give a plain number",
                        __builtin_ctzll(mask), 63 - __builtin_clzll(mask), name,
                        watts ? "power in W" : "frequency in MHz", machine->id);
    }
    if (watts && !resolver->power_unit && read_power_unit(resolver, place))
        return BAD_INPUT;
    *scale = watts ? (struct scale){resolver->power_unit, 1U << POWER_UNIT_SHIFT}
                   : (struct scale){BUS_KILOHERTZ, 1};
    return 0;
}

static int convert_limit(struct resolver *resolver, struct fault_place place, uint32_t msr,
                         uint64_t mask, struct limit limit, bool round_up, __u64 *number)
{
    struct scale scale;

    if (limit.unit == LIMIT_ABSENT)
        return 0;
    if (find_scale(resolver, place, msr, mask, limit.unit, &scale))
        return BAD_INPUT;
    unsigned __int128 steps =
        ((unsigned __int128)limit.amount * scale.per + (round_up ? scale.step - 1 : 0)) /
        scale.step;

    if (steps > field_value(mask, mask))
        return fault_at(place,
                        "'%s' is too large for its field, which holds up to %" PRIu64 " steps",
                        round_up ? "min" : "max", field_value(mask, mask));
    *number = (uint64_t)steps;
    return 0;
}

int convert_bound(struct resolver *resolver, struct fault_place place, uint32_t msr,
                  const struct policy_bound *written, struct bound *bound)
{
    uint64_t mask = bit_range(written->low_bit, written->high_bit);

    place.line = written->line;
    *bound =
        (struct bound){.mask = mask, .max = field_value(mask, mask), .shift = written->low_bit};
    if (convert_limit(resolver, place, msr, mask, written->min, true, &bound->min) ||
        convert_limit(resolver, place, msr, mask, written->max, false, &bound->max))
        return BAD_INPUT;
    if (bound->min > bound->max)
        return fault_at(place,
                        "the field has no value between 'min' and 'max': rounded inward, they are "
                        "%llu and %llu steps",
                        bound->min, bound->max);
    return 0;
}

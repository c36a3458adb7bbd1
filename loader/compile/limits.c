/* Limits that depend on what the machine's registers say. */
#include "compile/resolver.h"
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

int read_field(const struct resolver *resolver, const struct cpuset *cpus, uint32_t msr,
               uint64_t mask, struct reading *reading)
{
    const struct machine *machine = resolver->machine;
    struct cpuset asked = cpuset_intersection(cpus, &machine->online);

    if (for_another_machine(resolver))
        return KNOWN_AT_LOAD;
    if (!cpuset_count(&asked))
        asked = machine->online;
    *reading = (struct reading){UINT64_MAX, 0};
    FOR_EACH_CPU (cpu, &asked) {
        uint64_t value = 0;
        int status = machine->hardware->read_msr(cpu, msr, &value);

        /* Only a fault of the CPU says now what `load` will find. */
        if (status)
            return resolver->purpose != RESOLVE_TO_ENFORCE && status != -EIO ? KNOWN_AT_LOAD
                                                                             : status;
        reading->lowest = MIN(reading->lowest, field_value(value, mask));
        reading->highest = MAX(reading->highest, field_value(value, mask));
    }
    return 0;
}

static int read_power_unit(struct resolver *resolver, struct place place)
{
    const struct machine *machine = resolver->machine;
    const struct known_register *units = register_named("MSR_RAPL_POWER_UNIT");
    bool multiplies = machine_has(machine, "rapl-multiplies");
    struct reading exponent = {0};
    int status = read_field(resolver, &machine->online, units->msr, POWER_UNIT_BITS, &exponent);

    if (status == KNOWN_AT_LOAD && multiplies)
        return error_at(place.file, place.line,
                        "cannot convert watts: this model has no usual unit; check as root on it");
    if (status == KNOWN_AT_LOAD) {
        warning_at(place.file, place.line,
                   "watts are shown in the usual unit of 1/8 W; loading uses the machine's own");
        exponent.lowest = exponent.highest = USUAL_POWER_EXPONENT;
    } else if (status) {
        return error_at(place.file, place.line, "cannot convert watts: reading %s: %s", units->name,
                        strerror(-status));
    }
    if (exponent.lowest != exponent.highest)
        return error_at(place.file, place.line, "cannot convert watts: %s differs between CPUs",
                        units->name);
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

static int find_scale(struct resolver *resolver, struct place place, uint32_t msr, uint64_t mask,
                      enum limit_unit unit, struct scale *scale)
{
    const struct machine *machine = resolver->machine;
    bool watts = unit == LIMIT_MILLIWATT;

    *scale = (struct scale){1, 1};
    if (unit == LIMIT_PLAIN)
        return 0;
    if (!field_has_unit(machine, msr, mask, watts ? UNIT_POWER : UNIT_RATIO)) {
        AUTO_FREE char *name = describe_register(machine, msr);

        return error_at(place.file, place.line,
                        "bits %d-%d of %s hold no known %s on %s; give a plain number",
                        __builtin_ctzll(mask), 63 - __builtin_clzll(mask), name,
                        watts ? "power in W" : "frequency in MHz", machine->id);
    }
    if (watts && !resolver->power_unit && read_power_unit(resolver, place))
        return BAD_INPUT;
    *scale = watts ? (struct scale){resolver->power_unit, 1U << POWER_UNIT_SHIFT}
                   : (struct scale){BUS_KILOHERTZ, 1};
    return 0;
}

static int convert_limit(struct resolver *resolver, struct place place, uint32_t msr, uint64_t mask,
                         struct limit limit, bool round_up, __u64 *number)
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
        return error_at(place.file, place.line,
                        "'%s' is too large for its field, which holds up to %" PRIu64 " steps",
                        round_up ? "min" : "max", field_value(mask, mask));
    *number = (uint64_t)steps;
    return 0;
}

int convert_bound(struct resolver *resolver, const char *file, uint32_t msr,
                  const struct policy_bound *written, struct bound *bound)
{
    struct place place = {file, written->line};
    uint64_t mask = bit_range(written->low_bit, written->high_bit);

    *bound =
        (struct bound){.mask = mask, .max = field_value(mask, mask), .shift = written->low_bit};
    if (convert_limit(resolver, place, msr, mask, written->min, true, &bound->min) ||
        convert_limit(resolver, place, msr, mask, written->max, false, &bound->max))
        return BAD_INPUT;
    if (bound->min > bound->max)
        return error_at(file, written->line,
                        "the field has no value between 'min' and 'max': rounded inward, they are "
                        "%llu and %llu steps",
                        bound->min, bound->max);
    return 0;
}

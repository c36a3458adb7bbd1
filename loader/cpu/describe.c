#include "cpu/describe.h"

#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"

#include <ctype.h>
#include <string.h>

char *register_name(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = machine_register(machine, msr);

    return reg ? xstrdup(reg->name) : NULL;
}

char *describe_register(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = machine_register(machine, msr);

    return reg ? xasprintf("%s (0x%x)", reg->name, msr) : xasprintf("0x%x", msr);
}

int register_parse(const char *text, uint32_t *msr)
{
    uint64_t number = 0;

    if (isdigit((unsigned char)*text)) {
        if (parse_number(text, UINT32_MAX, &number))
            return failure(BAD_INPUT, "'%.64s' is no register number from 0 to 0xffffffff", text);
        *msr = (uint32_t)number;
        return 0;
    }
    const struct known_register *reg = find_register(text, (struct place){0});

    if (!reg)
        return BAD_INPUT;
    *msr = reg->msr;
    return 0;
}

static char *bit_list(uint64_t bits)
{
    AUTO_FREE char *list = cpuset_format(&(struct cpuset){{bits}});

    return xasprintf("%s %s", bits & (bits - 1) ? "bits" : "bit", list);
}

/* Names the bits that lie in the field, and returns the others. */
static uint64_t describe_field(const struct field *field, uint64_t bits, uint64_t present,
                               char **text)
{
    for (unsigned i = 0; i < field_repeats(field); i++) {
        uint64_t part = bits & (field->mask << (i * field->step));

        if (!part)
            continue;
        AUTO_FREE char *list = bit_list(part), *name = numbered_name(field->name, i);
        const char *effect =
            field->dangerous || (part & present) ? field->effect : "not on this CPU";

        xappend(text, "; ", "%s, %s%s%s", list, name, effect ? ": " : "", effect ? effect : "");
        bits &= ~part;
    }
    return bits;
}

char *describe_bits(const struct machine *machine, uint32_t msr, uint64_t bits)
{
    const struct known_register *reg = machine_register(machine, msr);
    char *text = NULL;

    for (size_t i = 0; reg && i < reg->type->field_count; i++) {
        const struct field *field = &reg->type->fields[i];
        uint64_t present = 0;

        for (size_t core = 0; core < machine->core_count; core++)
            present |= core_field_mask(&machine->cores[core], reg, field);
        /* A field that this CPU lacks is skipped, because it describes another model's use of those
         * bits. Fields that have an `effect`, or repeat for each counter, are named anyway. */
        if (present || field->effect || field->each != NO_COUNTER)
            bits = describe_field(field, bits, present, &text);
    }
    AUTO_FREE char *unnamed = bit_list(bits);

    if (bits)
        xappend(&text, "; ", "%s", unnamed);
    return text ? text : xstrdup("no bits");
}

static const struct {
    const char *name, *phrase;
} units[UNITS] = {
    [UNIT_CACHE] = {"cache-boxes", "the package's cache boxes"},
    [UNIT_UBOX] = {"ubox", "the package's UBox or uncore clock"},
    [UNIT_PCU] = {"pcu", "the package's PCU"},
    [UNIT_FABRIC] = {"fabric", "the counters of the package's data fabric"},
    [UNIT_UMC] = {"umc", "the counters of the package's memory controllers"},
    [UNIT_FREEZE] = {"freeze", "the package's uncore, which this would freeze"},
    [UNIT_L3] = {"l3", "the counters of this L3 cache"},
    [UNIT_RDT] = {"rdt", "the RDT monitor of this L3 cache"},
};

const char *unit_name(enum uncore_unit unit)
{
    return units[unit].name;
}

static char *describe_counters(uint64_t counters)
{
    if (counters & ALL_UNITS)
        return xstrdup(units[__builtin_ctzll(counters & ALL_UNITS) - FIRST_UNIT_COUNTER].phrase);

    uint64_t general = counters & UINT32_MAX, fixed = counters >> FIRST_FIXED_COUNTER;
    AUTO_FREE char *general_list = cpuset_format(&(struct cpuset){{general}});
    AUTO_FREE char *fixed_list = cpuset_format(&(struct cpuset){{fixed}});

    if (general && fixed)
        return xasprintf("counter %s and fixed counter %s", general_list, fixed_list);
    if (general || fixed)
        return xasprintf("%scounter %s", fixed ? "fixed " : "", fixed ? fixed_list : general_list);
    return xstrdup("a counter");
}

static char *describe_busy(const struct verdict *verdict)
{
    AUTO_FREE char *counters = describe_counters(verdict->bits);

    if (verdict->reason == REASON_KERNEL_BUSY && verdict->by_watchdog)
        return xasprintf("%s using %s; " WATCHDOG_FIX,
                         verdict->bits & (verdict->bits - 1) ? "perf and the NMI watchdog are"
                                                             : "the NMI watchdog is",
                         counters);
    if (verdict->reason == REASON_KERNEL_BUSY)
        return xasprintf("the kernel's %s is using %s",
                         verdict->bits == UNIT_BIT(UNIT_RDT) ? "resctrl" : "perf", counters);
    AUTO_FREE char *owner = account_name(SUBJECT_USER, verdict->owner);

    return xasprintf("%suser %s is using %s", verdict->owner_job ? "a job of " : "", owner,
                     counters);
}

static const struct {
    const char *word, *phrase;
} reasons[] = {
    [REASON_ALLOWED] = {"allowed", "a rule allows it"},
    [REASON_UNLISTED] = {"unlisted", "no rule lists the register"},
    [REASON_READ_ONLY] = {"read-only", "the register is read-only"},
    [REASON_NEEDS_RUN] = {"needs-run",
                          "the value cannot be checked in this process; use 'msrgate run'"},
    [REASON_KEEP_UNKNOWN] = {"keep-unknown", "the bits to keep are unknown: the register could not "
                                             "be read when the policy was applied"},
    [REASON_BITS] = {"bits", "protected"},
    [REASON_MISSING_BITS] = {"missing-bits", "must be set:"},
    [REASON_BOUND] = {"bound", NULL},
    [REASON_UNCHECKABLE] = {"uncheckable", "this way of access cannot be checked"},
    [REASON_BUSY] = {"busy", NULL},
    [REASON_KERNEL_BUSY] = {"kernel-busy", NULL},
    [REASON_LOCKED_OUT] = {"locked-out", "a monitor has locked the user out"},
    [REASON_TAKEN_OVER] = {"taken-over", "perf took or rewrote the user's counter"},
    [REASON_UNKNOWN_DRIVER] = {"needs-run", "this process has had a device or kernel file whose "
                                            "driver could change the value; use 'msrgate run'"},
    [REASON_UNREADABLE] = {"unreadable", "the value's page was out of reach, as under swapping or "
                                         "NUMA balancing; use 'msrgate run'"},
    [REASON_OTHER_CGROUP] = {"other-cgroup", "it is granted only in another control group"},
};

char *describe_verdict(const struct machine *machine, uint32_t msr, const struct verdict *verdict)
{
    AUTO_FREE char *bits = describe_bits(machine, msr, verdict->bits);

    if (verdict->reason >= COUNT_OF(reasons))
        return xasprintf("unknown reason %u", verdict->reason);
    switch (verdict->reason) {
    case REASON_BITS:
    case REASON_MISSING_BITS:
        return xasprintf("%s %s", reasons[verdict->reason].phrase, bits);
    case REASON_BOUND:
        return xasprintf("%s: outside the bounds %llu to %llu", bits, verdict->min, verdict->max);
    case REASON_BUSY:
    case REASON_KERNEL_BUSY:
        return describe_busy(verdict);
    default:
        return xstrdup(reasons[verdict->reason].phrase);
    }
}

const char *reason_word(enum reason reason)
{
    return reason < COUNT_OF(reasons) ? reasons[reason].word : "unknown";
}

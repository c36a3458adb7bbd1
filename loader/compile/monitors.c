#include "compile/monitors.h"

#include <string.h>

static void add_to_access(struct match *access, struct policy_match field, unsigned shift)
{
    access->value |= field.value << shift;
    access->mask |= field.mask << shift;
}

struct plan_monitor monitor_compile(const struct policy_monitor *written)
{
    struct plan_monitor monitor = {
        .unit = {.value = {written->value.value, written->value.mask},
                 .user = {written->user.value, written->user.mask},
                 .within_ns = written->within_ns,
                 .threshold = written->threshold,
                 .after = written->after,
                 .action = written->action,
                 .signal = written->signal,
                 .disabled = !written->enabled},
        .disabled_by_policy = !written->enabled,
    };
    struct match *access = &monitor.unit.access;

    _Static_assert(sizeof(monitor.name) >= sizeof(written->name), "bump MSRGATE_LAYOUT");
    memcpy(monitor.name, written->name, sizeof(written->name));
    add_to_access(access, written->msr, EVENT_MSR_SHIFT);
    add_to_access(access, written->cpu, EVENT_CPU_SHIFT);
    add_to_access(access, written->write, EVENT_OP_SHIFT);
    add_to_access(access, written->refused, EVENT_REFUSED_SHIFT);
    if (written->needs_value)
        add_to_access(access, (struct policy_match){1, 1}, EVENT_VALUED_SHIFT);
    return monitor;
}

const char *arming_name(const struct plan *plan, const struct plan_monitor *monitor)
{
    return monitor->unit.after ? plan->monitors[monitor->unit.after - 1].name : "";
}

/* The comparison ignores the unit's state. It also ignores `after`, whose value depends on the
 * order of the monitors. */
static bool same_definition(struct monitor_unit a, const struct monitor_unit *b)
{
    a.id = b->id;
    a.tally = b->tally;
    a.disabled = b->disabled;
    a.after = b->after;
    return memcmp(&a, b, sizeof(a)) == 0;
}

struct plan_monitor monitor_carried_over(const struct plan *fresh,
                                         const struct plan_monitor *monitor, const struct plan *old)
{
    struct plan_monitor carried = *monitor;

    for (size_t i = 0; i < old->monitor_count; i++) {
        const struct plan_monitor *former = &old->monitors[i];

        if (strcmp(former->name, monitor->name) != 0 ||
            !same_definition(monitor->unit, &former->unit) ||
            strcmp(arming_name(old, former), arming_name(fresh, monitor)) != 0)
            continue;
        carried.unit.id = former->unit.id;
        carried.unit.tally = former->unit.tally;
        /* A change of `enabled` in the file overrules an earlier `monitor disable` or `enable`. */
        if (former->disabled_by_policy == monitor->disabled_by_policy)
            carried.unit.disabled = former->unit.disabled;
    }
    return carried;
}

void number_monitors(struct plan_monitor *monitors, size_t count, uint32_t generation)
{
    uint32_t used = 0;

    for (size_t i = 0; i < count; i++) {
        if (monitors[i].unit.id)
            used |= 1U << monitors[i].unit.tally;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct monitor_unit *unit = &monitors[i].unit;

        if (unit->id)
            continue;
        unit->id = generation * MAX_MONITORS + i;
        unit->tally = (uint32_t)__builtin_ctz(~used);
        used |= 1U << unit->tally;
    }
}

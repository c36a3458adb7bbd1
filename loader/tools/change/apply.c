#include "tools/change/apply.h"

#include "compile/derive.h"
#include "compile/kept.h"
#include "cpu/describe.h"
#include "gate/lifecycle.h"
#include "gate/msr_safe_files.h"
#include "gate/perf/room.h"
#include "tools/change/change.h"
#include "util/cleanup.h"
#include "util/memory.h"

static void add_repair(struct pending *pending, const char *what, char *message)
{
    *APPEND(pending->repairs, pending->repair_count) = (struct repair){what, message};
}

static void add_repair_on(struct pending *pending, const char *what, const char *words,
                          const struct cpuset *cpus)
{
    AUTO_FREE char *list = cpuset_format(cpus);

    if (!cpuset_is_empty(cpus))
        add_repair(pending, what, xasprintf("%s on CPUs %s", words, list));
}

static int examine_kept(const struct gate *gate, const struct machine *machine,
                        struct pending *pending)
{
    struct plan unread = gate->plan;
    AUTO_FREE struct plan_kept *readings = NULL;
    size_t reading_count, count;

    unread.kept_count = 0;
    int error = change_read_kept(&unread, &readings, &reading_count);

    if (error)
        return error;
    AUTO_FREE struct kept_register *changed =
        kept_registers_changed(&gate->plan, readings, reading_count, &count);

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = describe_register(machine, changed[i].msr);
        AUTO_FREE char *words = xasprintf("renews the kept value of %s", name);

        add_repair_on(pending, "kept", words, &changed[i].cpus);
        pending->needs_swap = true;
    }
    return 0;
}

/* What lies outside the kernel's policy. */
static int examine_surroundings(const struct gate *gate, struct pending *pending)
{
    struct cpuset nodes = {0};
    struct lost_room lost;
    int error = gate_wrong_nodes(gate, &nodes) ?: perf_find_lost_room(&gate->plan, &lost);

    if (error)
        return error;
    add_repair_on(pending, "nodes", "mends the device node", &nodes);
    if (!msr_safe_files_are_right(&gate->plan))
        add_repair(pending, "nodes", xstrdup("mends the files that stand in for msr-safe's"));
    add_repair_on(pending, "reserve", "renews the reservation", &lost.reservations);
    if (lost.watchdog)
        add_repair(pending, "watchdog", xstrdup("pauses the NMI watchdog again"));
    return 0;
}

struct pending apply_examine(const struct gate *gate, const struct plan *fresh,
                             const struct machine *machine)
{
    struct pending pending = {
        .comparison = comparison_of(&gate->plan, fresh, machine, ACCOUNTS_BY_ID, RANGES_AS_READ)};
    const char *fault = NULL;

    pending.needs_swap = comparison_differs(&pending.comparison);
    if (gate->state->closing)
        fault = "opens the closed gate";
    else if (plan_has_job(&gate->plan, SELF_TEST_JOB))
        fault = "removes what a killed `load` left";
    else if (!pending.needs_swap &&
             (examine_kept(gate, machine, &pending) || examine_surroundings(gate, &pending)))
        fault = "puts the policy in force anew, since the gate could not be examined";
    if (fault) {
        add_repair(&pending, "gate", xstrdup(fault));
        pending.needs_swap = true;
    }
    return pending;
}

int apply_check_limits(const struct gate *gate, const struct plan *fresh)
{
    AUTO(plan_free) struct plan next = {0};

    return plan_replacing(&gate->plan, fresh, &next) ?: gate_check_nodes(gate, &next);
}

static int restate(struct gate *gate, const struct plan *fresh)
{
    const struct cpuset all = cpuset_all();
    AUTO(plan_free) struct plan next = {0};
    int error = plan_restating(&gate->plan, fresh, &next) ?: change_restate(gate, &next);

    if (error)
        return error;
    /* Both leave alone what is right. */
    perf_regain_room(&gate->plan, &all);
    return change_nodes(gate);
}

int apply_pending(struct gate *gate, const struct plan *fresh, const struct pending *pending)
{
    return change_settle(gate,
                         pending->needs_swap ? change_policy(gate, fresh) : restate(gate, fresh));
}

void pending_free(struct pending *pending)
{
    comparison_free(&pending->comparison);
    for (size_t i = 0; i < pending->repair_count; i++)
        free(pending->repairs[i].message);
    free(pending->repairs);
}

#include "report/diff/compare.h"

#include "compile/targets.h"
#include "cpu/probe/probe.h"
#include "gate/plan_file.h"
#include "report/inspection.h"
#include "util/cleanup.h"

#include <string.h>

static int release_errors(struct messages *held, int status)
{
    messages_release(held);
    for (const struct message *message = held->items; status && message < held->items + held->count;
         message++) {
        if (!message->file || strcmp(message->severity, "error") == 0)
            report_at(message->file, message->line, message->severity, "%s", message->text);
    }
    messages_free(held);
    return status;
}

static int read_quietly(const char *path, struct policy *policy)
{
    struct messages held = {0};

    messages_hold(&held);
    return release_errors(&held, policy_read(path, TRUST_ANY_FILE, policy));
}

static int compile_quietly(const struct policy *policy, const struct machine *machine,
                           struct plan *plan)
{
    AUTO(accounts_free) struct accounts accounts = accounts_as_spelt(policy);
    struct messages held = {0};

    messages_hold(&held);
    return release_errors(&held,
                          resolve_policy(policy, &accounts, machine, RESOLVE_TO_INSPECT, plan));
}

static int compare_on(const struct policy *const policies[SIDES], struct target target,
                      struct review *review)
{
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO(plan_free) struct plan before = {0};
    AUTO(plan_free) struct plan after = {0};
    int error = machine_to_inspect(target, &machine);

    if (!error)
        error = compile_quietly(policies[BEFORE], machine, &before)
                    ?: compile_quietly(policies[AFTER], machine, &after);
    if (error)
        return error;
    AUTO(comparison_free)
    struct comparison comparison =
        comparison_of(&before, &after, machine, ACCOUNTS_BY_NAME, RANGES_AS_WRITTEN);
    AUTO_FREE char *target_name = describe_target(target, machine);
    AUTO_FREE char *label = printable(target_name);

    review_add(review, machine, label, &comparison);
    return 0;
}

int compare_files(const char *before, const char *after, struct words cpus, struct words hosts,
                  struct review *review)
{
    AUTO(policy_free) struct policy old = {0};
    AUTO(policy_free) struct policy new = {0};
    const struct policy *const policies[SIDES] = {&old, &new};
    int error = read_quietly(before, &old) ?: read_quietly(after, &new);

    if (error)
        return error;
    if (!hosts.count && (policy_names_hosts(&old) || policy_names_hosts(&new)))
        notice("the files name hosts, and are compared for this one; --host names others");
    struct targets targets = targets_expand(cpus, hosts, policies, SIDES);

    for (size_t i = 0; i < targets.count && !error; i++)
        error = compare_on(policies, targets.items[i], review);
    free(targets.items);
    return error;
}

static int check_model(const char *cpu, const struct machine *running)
{
    AUTO(machine_close) struct machine *named = NULL;
    int error = machine_open(cpu, &named);

    if (!error && strcmp(named->id, running->id) != 0)
        return failure(BAD_INPUT, "the policy in force is for %s; other models go with --against",
                       running->id);
    return error;
}

int compare_with_policy_in_force(const char *path, const char *cpu, struct review *review)
{
    AUTO(plan_free) struct plan live = {0};
    AUTO(policy_free) struct policy policy = {0};
    AUTO(inspection_close) struct inspection files = {0};
    const enum purpose purpose = purpose_nearest_to_apply();
    struct messages held = {0};
    int error = plan_load(LIVE_PLAN_PATH, &live);

    if (error == -ENOENT)
        return failure(error,
                       "no gate is loaded; `msrgate diff --against FILE` compares two files");
    error = error ?: read_quietly(path, &policy);
    if (error)
        return error;
    messages_hold(&held);
    error = release_errors(&held, inspection_open(&policy, live.cpu_id, purpose, &files));
    if (!error && cpu)
        error = check_model(cpu, files.machine);
    if (error)
        return error;
    AUTO(comparison_free)
    struct comparison comparison =
        comparison_of(&live, &files.plan, files.machine, ACCOUNTS_BY_ID,
                      purpose == RESOLVE_TO_ENFORCE ? RANGES_AS_READ : RANGES_AS_WRITTEN);

    review_add(review, files.machine, files.machine->id, &comparison);
    return 0;
}

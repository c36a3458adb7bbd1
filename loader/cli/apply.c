#include "tools/change/apply.h"
#include "cli/planning.h"
#include "report/diff/compare.h"
#include "util/cleanup.h"

static int apply_as_root(const struct options *options, struct review *review)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(inspection_close) struct inspection fresh = {0};
    int error = gate_open(&gate) ?: plan_from_options(options, &gate, &fresh);

    if (error)
        return error;
    AUTO(pending_free) struct pending pending = apply_examine(&gate, &fresh.plan, fresh.machine);

    if (options->json || options->dry_run) {
        review_add(review, fresh.machine, fresh.machine->id, &pending.comparison);
        for (size_t i = 0; i < pending.repair_count; i++)
            review_add_repair(review, pending.repairs[i].what, pending.repairs[i].message);
    }
    if (options->dry_run)
        return apply_check_limits(&gate, &fresh.plan);
    error = apply_pending(&gate, &fresh.plan, &pending);
    if (error)
        return error;
    warn_of_watchdog(&gate.plan);
    if (gate.plan.audit_writes && gate.state->layout == 2)
        notice("warning: the running gate is too old to log allowed writes; run `msrgate load`");
    return 0;
}

static int run_apply(const struct options *options)
{
    AUTO(review_free) struct review review = review_start(options->json);

    review_list_repairs(&review);
    int error = options->dry_run && geteuid() != 0
                    ? compare_with_policy_in_force(options->policy, NULL, &review)
                    : apply_as_root(options, &review);

    if (!error && (options->json || options->dry_run))
        review_print(&review);
    return error;
}

COMMAND(apply, .name = "apply", .summary = "Replace the policy, whole or not at all",
        .options = "policy dry-run json ",
        .help = "The new policy binds descriptors that are open already. Temporary grants, "
                "lockouts and counter ownership stay. If anything is wrong with the file, the "
                "policy in force stays. If the meaning is the same, nothing is disturbed, and "
                "--json says \"changed\":false. --dry-run needs no privilege.\n\n"
                "Examples:\n"
                "  msrgate apply\n"
                "  msrgate apply --dry-run --policy /root/trial.yaml",
        .run = run_apply);

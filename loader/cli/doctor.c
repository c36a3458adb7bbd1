#include "cli/command.h"

#include "gate/plan_file.h"
#include "tools/doctor/doctor.h"
#include "util/account.h"
#include "util/cleanup.h"

static int run_doctor(const struct options *options)
{
    AUTO(findings_free) struct findings findings = {0};
    AUTO(plan_free) struct plan plan = {0};
    int plan_error = plan_load(LIVE_PLAN_PATH, &plan);

    account_names_limit(NAMES_PATIENCE_MS);
    examine_kernel(&findings);
    examine_watchdog(&findings, &plan);
    examine_msr_safe(&findings);
    examine_gate(&findings, &plan, plan_error);
    examine_files(&findings, &plan);
    examine_nodes(&findings, &plan);
    examine_rawio(&findings, &plan);
    examine_reservations(&findings, &plan);
    if (!process_is_root())
        examine_access(&findings, &plan);
    else if (!plan_error)
        examine_tables(&findings);
    if (plan.grant_count)
        found_ok(&findings, "selftest",
                 "not run: to see that counting works, run `msrgate selftest` as a granted user");
    if (options->json)
        findings_print_json(&findings);
    else
        findings_print(&findings);
    return findings_worst(&findings) == SEVERITY_FAILURE;
}

COMMAND(doctor_command, .name = "doctor",
        .summary = "Say what this machine or user lacks, and how to fix it", .options = "json ",
        .help = "Run by a user, it also says whether that user has access, and why not.\n"
                "Exits 1 if any finding is a failure; warnings leave the status 0.\n\n"
                "Examples:\n"
                "  msrgate doctor\n"
                "  msrgate doctor --json | jq '.findings[] | select(.fix)'",
        .run = run_doctor);

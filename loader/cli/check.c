#include "cli/command.h"
#include "report/inspection.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_check(const struct options *options)
{
    AUTO(policy_free) struct policy policy = {0};
    AUTO(inspection_close) struct inspection inspection = {0};

    if (options->policy && options->group)
        return failure(BAD_INPUT, "give --policy or --group, not both");
    if (options->json && options->allowlist)
        return failure(BAD_INPUT, "give --json or --allowlist, not both");
    if (options->strict)
        make_warnings_errors();
    if (options->profile && !options->group)
        return failure(BAD_INPUT, "--profile goes with --group");
    if (options->group ? policy_for_group(options->group, options->profile, &policy)
                       : policy_read(options->policy, TRUST_ANY_FILE, &policy))
        return BAD_INPUT;

    enum purpose purpose = options->allowlist ? RESOLVE_TO_EXPORT : RESOLVE_TO_INSPECT;
    int error = inspection_open(&policy, options->cpu, purpose, &inspection);

    if (error)
        return error;
    if (some_warning_was_an_error())
        return BAD_INPUT;
    if (options->allowlist)
        return inspection_print_allowlist(&inspection);
    if (options->json)
        inspection_print_json(&inspection);
    else
        inspection_print_table(&inspection);
    return 0;
}

COMMAND(check, .name = "check", .summary = "Validate a policy and print the rules that it grants",
        .options = "policy group profile cpu json allowlist strict ",
        .help = "Needs no privilege and changes nothing. Every fault is reported with its file and "
                "line, and the exit status is then 2. A warning leaves the status 0, unless you "
                "give --strict. --group shows what `load --group` grants.\n\n"
                "Examples:\n"
                "  msrgate check --policy draft.yaml\n"
                "  msrgate check --strict --cpu GenuineIntel-6-55\n"
                "  msrgate check --group perf --cpu GenuineIntel-6-8F\n"
                "  msrgate check --cpu AuthenticAMD-25-21 --allowlist >zen3.allowlist",
        .run = run_check);

#include "cli/planning.h"
#include "report/fleet_check.h"
#include "report/inspection.h"
#include "util/cleanup.h"
#include "util/report.h"

static bool names_several(const struct options *options)
{
    return options->cpu_list.count > 1 || options->host_list.count > 1 ||
           means_all_cpus(options->cpu);
}

static int check_usage(const struct options *options)
{
    if (options->policy && options->group && !options->profile)
        return failure(BAD_INPUT, "give --policy or --group, not both");
    if (options->json && options->allowlist)
        return failure(BAD_INPUT, "give --json or --allowlist, not both");
    if (options->profile && !options->group)
        return failure(BAD_INPUT, "--profile goes with --group");
    if (options->allowlist && names_several(options))
        return failure(BAD_INPUT, "an allowlist is for one model and one host");
    return 0;
}

static int check_one(const struct options *options, const struct policy *policy)
{
    AUTO(inspection_close) struct inspection inspection = {0};
    enum purpose purpose = options->allowlist ? RESOLVE_TO_EXPORT : RESOLVE_TO_INSPECT;
    int error = inspection_open_on(policy, (struct target){options->cpu, options->host}, purpose,
                                   &inspection);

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

static int check_several(const struct options *options, const struct policy *policy)
{
    if (some_warning_was_an_error())
        return BAD_INPUT;
    struct targets targets = targets_expand(options->cpu_list, options->host_list, &policy, 1);
    int error = fleet_check(policy, &targets, options->json);

    free(targets.items);
    return error;
}

static int run_check(const struct options *given)
{
    AUTO(policy_free) struct policy policy = {0};
    struct options options = *given;

    if (options.policy && options.operand_count)
        return failure(BAD_INPUT, "give the file once, with or without --policy");
    options.policy = options.policy ?: options.operands[0];
    if (options.strict)
        make_warnings_errors();
    if (check_usage(&options) || policy_from_options(&options, TRUST_ANY_FILE, &policy))
        return BAD_INPUT;
    if (options.cpu && !options.host && policy_names_hosts(&policy))
        notice("the policy names hosts, and is checked for this one; --host names others");
    return names_several(&options) ? check_several(&options, &policy)
                                   : check_one(&options, &policy);
}

COMMAND(check, .name = "check", .summary = "Validate a policy and print the rules that it grants",
        .operands = "[FILE]", .max_operands = 1,
        .options = "policy group profile cpu host json allowlist strict ", .repeats = "cpu host ",
        .help = "Needs no privilege and changes nothing. Every fault is reported with its file and "
                "line, and the exit status is then 2. A warning leaves the status 0, unless you "
                "give --strict. --group shows what `load --group` grants. With several --cpu or "
                "--host, or with `--cpu all`, it prints one line for each.\n\n"
                "Examples:\n"
                "  msrgate check --policy draft.yaml\n"
                "  msrgate check --strict --cpu GenuineIntel-6-55 --cpu AuthenticAMD-25-1\n"
                "  msrgate check --cpu all --host gpu01\n"
                "  msrgate check --group perf --cpu GenuineIntel-6-8F\n"
                "  msrgate check --cpu AuthenticAMD-25-21 --allowlist >zen3.allowlist",
        .run = run_check);

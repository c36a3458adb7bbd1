#include "cli/command.h"
#include "cli/cpus.h"
#include "tools/change/grants.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static int read_terms(const struct options *options, struct job_terms *terms)
{
    int error = job_check_id(options->operands[0]);

    if (error)
        return error;
    if (!options->user || !options->profile)
        return failure(BAD_INPUT, "grant needs --user and --profile; see `msrgate grant --help`");
    if (account_parse(SUBJECT_USER, options->user, &terms->uid))
        return BAD_INPUT;
    if (strlen(options->profile) > MAX_JOB_PROFILES)
        return failure(BAD_INPUT, "--profile takes at most %d letters", MAX_JOB_PROFILES);
    snprintf(terms->id, sizeof(terms->id), "%s", options->operands[0]);
    snprintf(terms->profiles, sizeof(terms->profiles), "%s", options->profile);
    terms->reserve = options->reserve;
    return online_cpus_option(options->cpus, &terms->cpus);
}

static int run_grant(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    struct job_terms terms = {0};
    int error = read_terms(options, &terms);

    if (!error)
        error = gate_open(&gate);
    return error ? error : job_grant(&gate, &terms);
}

COMMAND(grant_command, .name = "grant", .summary = "Give a user profiles until `revoke`",
        .operands = "ID", .options = "user profile cpus reserve ", .min_operands = 1,
        .max_operands = 1, .run = run_grant,
        .help = "Saves the registers that the user can write on those CPUs, for `revoke` to put "
                "back. Registers that a package shares are writable only if all of its CPUs are "
                "granted. The grant outlasts `apply`, and repeating it changes nothing. With "
                "--reserve, perf counts nothing on those CPUs until `revoke`.\n\n"
                "Examples:\n"
                "  msrgate grant job-16 --user bob --profile monitor --cpus 8-15 --reserve\n"
                "  msrgate grant job-17 --user alice --profile monitor,energy --cpus 0-7");

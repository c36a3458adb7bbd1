#include "cli/command.h"
#include "cli/cpus.h"
#include "tools/change/grants.h"
#include "util/account.h"
#include "util/cgroup_tree.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static int read_cgroup(const struct options *options, struct job_terms *terms)
{
    const char *fault = cgroup_parse(options->cgroup, terms->cgroup);

    if (fault)
        return failure(BAD_INPUT, "--cgroup '%.64s' %s", options->cgroup, fault);
    return cgroup_check_grant(terms->cgroup, options->user, (struct place){0});
}

/* These need not be online, since nothing is saved there. */
static int read_other_cpus(const char *list, struct cpuset *cpus)
{
    if (strcasecmp(list, "all") == 0)
        *cpus = cpuset_all();
    else if (cpuset_parse(list, cpus))
        return failure(BAD_INPUT,
                       "--read-cpus takes `all`, or a list such as 0-3,8, and not '%.64s'", list);
    return 0;
}

static int read_terms(const struct options *options, struct job_terms *terms)
{
    int error = job_check_id(options->operands[0]);

    if (error)
        return error;
    if ((!options->user && !options->cgroup) || !options->profile)
        return failure(BAD_INPUT, "grant needs --user and --profile, or --cgroup in place of "
                                  "--user; see `msrgate grant --help`");
    terms->uid = NO_UID;
    if ((options->user && account_parse(SUBJECT_USER, options->user, &terms->uid)) ||
        (options->cgroup && read_cgroup(options, terms)) ||
        (options->read_cpus && read_other_cpus(options->read_cpus, &terms->read_cpus)))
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

COMMAND(grant_command, .name = "grant", .summary = "Give a user or a job profiles until `revoke`",
        .operands = "ID", .options = "user cgroup profile cpus read-cpus reserve ",
        .min_operands = 1, .max_operands = 1, .run = run_grant,
        .help = "Saves the registers that the user can write on those CPUs, for `revoke` to put "
                "back. Registers that a package shares are writable only if all of its CPUs are "
                "granted. The grant outlasts `apply`, and repeating it changes nothing. With "
                "--reserve, perf counts nothing on those CPUs until `revoke`.\n\n"
                "With --cgroup, the grant holds only for processes in that control group or below "
                "it, and they own their counters as one job. The group need not exist yet. "
                "--read-cpus serves tools that open CPU 0 or every CPU: there the job may read its "
                "registers, except counters.\n\n"
                "Examples:\n"
                "  msrgate grant job-16 --user bob --profile monitor --cpus 8-15 --reserve\n"
                "  msrgate grant job-17 --user alice --profile monitor,energy --cpus 0-7\n"
                "  msrgate grant job-18 --user alice --cgroup /jobs/18 --profile energy --cpus 4 "
                "--read-cpus all");

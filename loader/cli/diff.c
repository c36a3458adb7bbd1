#include "cli/command.h"
#include "report/diff/compare.h"
#include "util/cleanup.h"
#include "util/report.h"

static int compare(const struct options *options, struct review *review)
{
    if (options->against)
        return compare_files(options->against, options->policy, options->cpu_list,
                             options->host_list, review);
    if (options->host || options->cpu_list.count > 1)
        return failure(BAD_INPUT, "--host and several --cpu go with --against");
    return compare_with_policy_in_force(options->policy, options->cpu, review);
}

/* Status 1 means a difference, so every failure exits 2. */
static int run_diff(const struct options *options)
{
    AUTO(review_free) struct review review = review_start(options->json);

    if (compare(options, &review))
        return BAD_INPUT;
    review_print(&review);
    if (fflush(stdout) || ferror(stdout))
        return failure(BAD_INPUT, "cannot write the output");
    return review.changed;
}

COMMAND(diff, .name = "diff", .summary = "Say who gains and loses what under a policy",
        .options = "policy against cpu host json ", .repeats = "cpu host ",
        .help = "Compares the meaning of the policy's files with the policy in force, or with the "
                "older files of --against. Needs no privilege, and with --against no gate. Exit "
                "status: 0 nothing changes; 1 something does; 2 any error.\n\n"
                "Examples:\n"
                "  msrgate diff\n"
                "  msrgate diff --policy new/policy.yaml --against old/policy.yaml --cpu all",
        .run = run_diff);

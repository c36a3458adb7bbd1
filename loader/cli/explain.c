#include "cli/command.h"
#include "cpu/describe.h"
#include "report/explanation.h"
#include "util/account.h"
#include "util/cgroup.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/number.h"
#include "util/report.h"

#include <ctype.h>
#include <string.h>

static int read_identity(const struct options *options, struct identity *who)
{
    const char *name = options->user ? options->user : options->group;
    uint32_t id = 0;

    if (name ? options->user && options->group : !options->cgroup)
        return failure(BAD_INPUT, "say who asks, with either --group or --user, or with --cgroup");
    if (name && account_parse(options->user ? SUBJECT_USER : SUBJECT_GROUP, name, &id))
        return BAD_INPUT;
    *who = options->user ? identity_of_user(id) : (struct identity){.uid = NO_UID};
    if (options->group)
        *APPEND(who->groups, who->group_count) = id;
    const char *fault = options->cgroup ? cgroup_parse(options->cgroup, who->cgroup) : NULL;

    return fault ? failure(BAD_INPUT, "--cgroup '%.64s' %s", options->cgroup, fault) : 0;
}

static int read_question(const struct options *options, struct question *question)
{
    char *const *words = options->operands;
    bool write = strcasecmp(words[0], "write") == 0;
    uint64_t cpu = 0;

    if ((!write && strcasecmp(words[0], "read") != 0) || options->operand_count != (write ? 3 : 2))
        return failure(BAD_INPUT, "ask about `read MSR` or `write MSR VALUE`");
    /* Refuses a number with a leading zero, because rdmsr and wrmsr would take it for octal. */
    for (char *const *word = words + 1; *word; word++)
        if ((*word)[0] == '0' && isdigit((unsigned char)(*word)[1]))
            return failure(BAD_INPUT, "start '%s' with 0x, or drop its leading zeros", *word);
    if (write && parse_number(words[2], UINT64_MAX, &question->value))
        return failure(BAD_INPUT, "'%s' is not a number of at most 64 bits, such as 0x4100c0",
                       words[2]);
    if (options->on && parse_number(options->on, MAX_CPUS - 1, &cpu))
        return failure(BAD_INPUT, "--on takes one CPU's number, below %d", MAX_CPUS);
    question->operation = write ? OP_WRITE : OP_READ;
    question->cpu = (unsigned)cpu;
    return register_parse(words[1], &question->msr);
}

static struct explanation explain_here(const struct options *options, const struct plan *plan,
                                       const struct question *question)
{
    struct explanation explanation = explain_access(plan, question, NULL);
    uint64_t present = 0;

    /* Only root reads the register. A user's read could be refused, logged and counted toward a
     * lockout. */
    if (explanation.outcome == OUTCOME_CONDITIONAL && !options->cpu && !options->host &&
        geteuid() == 0 && msr_read_on(question->cpu, question->msr, &present) == 0)
        return explain_access(plan, question, &present);
    return explanation;
}

static int tell(const struct options *options, const struct inspection *inspection,
                const struct explanation *explanation)
{
    (options->json ? explanation_print_json : explanation_print)(inspection, explanation);
    return explanation_allows(explanation) ? 0 : 1;
}

static int explain_policy_in_force(const struct options *options)
{
    AUTO(caller_close) struct caller caller = {0};
    struct question question = {.who = &caller.who};
    struct explanation explanation;
    int error = read_question(options, &question) ?: caller_open(&caller);

    if (error == -ENOENT)
        notice("to ask about a policy file, give --user or --group");
    if (error)
        return error;
    if (!options->on)
        question.cpu = likeliest_cpu(&caller, question.msr);
    error = explain_to_caller(&caller, &question, &explanation);
    return error ? error : tell(options, &caller.in_force, &explanation);
}

static int explain_policy_file(const struct options *options)
{
    AUTO(policy_free) struct policy policy = {0};
    AUTO(inspection_close) struct inspection inspection = {0};
    AUTO(identity_free) struct identity who = {0};
    struct question question = {.who = &who};

    if (read_question(options, &question) || read_identity(options, &who) ||
        policy_read(options->policy, TRUST_ANY_FILE, &policy))
        return BAD_INPUT;

    int error = inspection_open_on(&policy, (struct target){options->cpu, options->host},
                                   RESOLVE_TO_INSPECT, &inspection);

    if (error)
        return error;

    struct explanation explanation = explain_here(options, &inspection.plan, &question);

    return tell(options, &inspection, &explanation);
}

static int run_explain(const struct options *options)
{
    if (options->user || options->group || options->cgroup || options->policy || options->cpu ||
        options->host)
        return explain_policy_file(options);
    return explain_policy_in_force(options);
}

COMMAND(explain, .name = "explain", .summary = "Say whether one access is allowed, and why",
        .operands = "read MSR | write MSR VALUE",
        .options = "policy cpu host group user cgroup on json ",
        .help =
            "Needs no privilege and writes no register. By itself, it asks the running gate about "
            "you, on the first CPU where you have the register. With --user, --group or --cgroup "
            "it reads "
            "the policy file instead, and --on is CPU 0 unless given. --user takes in the user's "
            "groups. Exit status: 0 allowed; 1 refused, or dependent on kept bits "
            "that could not be read; 2 bad usage or bad policy.\n\n"
            "Examples:\n"
            "  msrgate explain write IA32_PERFEVTSEL0 0x4100c0\n"
            "  msrgate explain --group perf read IA32_APERF\n"
            "  msrgate explain --user alice --on 3 write 0x186 0x5100c0",
        .min_operands = 2, .max_operands = 3, .run = run_explain);

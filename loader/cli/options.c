#include "cli/command.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <argp.h>
#include <stddef.h>
#include <string.h>

#define FIRST_LONG_KEY 256
#define FIELD(name) #name, offsetof(struct options, name)

static const struct known_option {
    const char *name;
    size_t offset;
    const char *argument; /* NULL for a switch */
    const char *help;
    char letter;
} known_options[] = {
    {FIELD(policy), "FILE", "the policy (default /etc/msrgate/policy.yaml)", 0},
    {FIELD(against), "FILE", "the older policy (default the one in force)", 0},
    {FIELD(cpu), "ID", "a model to assume in place of CPUID, as in GenuineIntel-6-55", 0},
    {FIELD(host), "NAME", "a host name to assume in place of this machine's", 0},
    {FIELD(group), "GROUP", "a group's name or number", 0},
    {FIELD(user), "USER", "a user's name or number", 0},
    {FIELD(cgroup), "PATH", "a control group, as in /system.slice/meter.service", 0},
    {FIELD(on), "CPU", "a CPU's number; `release` takes a list too", 0},
    {FIELD(cpus), "LIST", "CPUs, as in 0-3,8 (default all)", 0},
    {"read-cpus", offsetof(struct options, read_cpus), "LIST",
     "more CPUs, or `all`, on which to read all but counters", 0},
    {FIELD(profile), "NAMES", "profiles, separated by commas", 0},
    {FIELD(events), "EVENTS", "events, separated by commas", 'e'},
    {FIELD(interval), "MS", "also print the counts of every MS milliseconds", 'I'},
    {FIELD(output), "FILE", "write to this file", 'o'},
    {FIELD(counter), "NAME", "one counter, as `status` names it (default all)", 0},
    {FIELD(since), "TIME", "as journalctl spells it: \"2026-03-01 14:30\", today, -1h", 0},
    {FIELD(pretend), "WHAT",
     "tell the command that it has `rawio` or is `root`; gives no privilege", 0},
    {FIELD(all), NULL, "list every register", 0},
    {FIELD(json), NULL, "print JSON", 0},
    {FIELD(force), NULL, "go on although descriptors are open, and refuse them everything", 0},
    {FIELD(merge), NULL, "keep protected bits as they are instead of refusing", 0},
    {FIELD(follow), NULL, "go on printing as events arrive", 0},
    {FIELD(suggest), NULL, "print the policy that would have allowed the refusals", 0},
    {FIELD(journal), NULL, "send events to the journal, with structured fields", 0},
    {FIELD(allowlist), NULL, "print the rules as an msr-safe allowlist", 0},
    {FIELD(strict), NULL, "treat every warning as an error", 0},
    {FIELD(reserve), NULL, "keep perf off these CPUs while the grant lasts", 0},
    {"dry-run", offsetof(struct options, dry_run), NULL,
     "say what would change, and change nothing", 0},
    {"drop-dangerous", offsetof(struct options, drop_dangerous), NULL,
     "leave hazardous entries out, or narrow their masks", 0},
    {"keep-watchdog", offsetof(struct options, keep_watchdog), NULL,
     "with --group, leave the NMI watchdog on", 0},
};

static int key_of(size_t index)
{
    return known_options[index].letter ? known_options[index].letter : FIRST_LONG_KEY + (int)index;
}

struct parsing {
    const struct command *command;
    struct options options;
};

/* `list` has names that are each followed by a space, or is NULL. */
static bool is_listed(const char *name, const char *list)
{
    AUTO_FREE char *names = xasprintf(" %s", list ? list : ""), *word = xasprintf(" %s ", name);

    return strstr(names, word);
}

static void add_to_list(struct options *options, const void *field, const char *argument)
{
    struct words *list = field == &options->cpu    ? &options->cpu_list
                         : field == &options->host ? &options->host_list
                                                   : NULL;

    if (list)
        *APPEND(list->items, list->count) = argument;
}

static error_t take_option(int key, char *argument, struct argp_state *state)
{
    struct parsing *parsing = state->input;

    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        if (key != key_of(i))
            continue;
        void *field = (char *)&parsing->options + known_options[i].offset;
        if (!known_options[i].argument)
            *(bool *)field = true;
        else if (*(char **)field && !is_listed(known_options[i].name, parsing->command->repeats))
            argp_error(state, "--%s is given twice", known_options[i].name);
        else
            *(char **)field = argument;
        add_to_list(&parsing->options, field, argument);
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

struct options options_parse(const struct command *command, int argc, char **argv)
{
    struct argp_option accepted[COUNT_OF(known_options) + 1] = {0};
    AUTO_FREE char *help = xasprintf("%s\v%s", command->summary, command->help);
    static char title[64];
    struct parsing parsing = {.command = command};
    size_t count = 0;
    int first_operand;

    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        const struct known_option *known = &known_options[i];

        if (is_listed(known->name, command->options))
            accepted[count++] = (struct argp_option){
                .name = known->name, .key = key_of(i), .arg = known->argument, .doc = known->help};
    }
    snprintf(title, sizeof(title), "msrgate %s", command->name);
    argv[0] = title;
    argp_err_exit_status = 2;
    const struct argp parser = {
        .options = accepted, .parser = take_option, .args_doc = command->operands, .doc = help};
    if (argp_parse(&parser, argc, argv, command->runs_program ? ARGP_IN_ORDER : 0, &first_operand,
                   &parsing))
        exit(2);
    struct options options = parsing.options;

    options.operands = argv + first_operand;
    options.operand_count = argc - first_operand;
    if (options.operand_count < command->min_operands ||
        options.operand_count > command->max_operands) {
        notice("%s takes %s; see `%s --help`", command->name,
               command->operands ? command->operands : "no operand", title);
        exit(2);
    }
    return options;
}

#include "cli/command.h"

#include "gate/maps.h"
#include "report/events/firing.h"
#include "report/events/monitors.h"
#include "report/events/sink.h"
#include "util/cleanup.h"
#include "util/inherited.h"
#include "util/report.h"

#include <string.h>

static int list(bool json)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(monitor_counts_free) struct monitor_counts counts = {0};
    int error = gate_open(&gate);

    if (!error)
        error = monitor_counts_read(&gate, &counts);
    if (error)
        return error;
    gate_unlock(&gate);
    (json ? monitor_counts_print_json : monitor_counts_print)(&gate.plan, &counts);
    return 0;
}

static int set_enabled(const char *name, bool enabled)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_open(&gate);

    if (error)
        return error;
    const struct plan_monitor *monitor = monitor_named(&gate.plan, name);
    return monitor ? gate_switch_monitor(&gate, monitor, enabled) : BAD_INPUT;
}

static int wait_for(const char *name, char **command, bool json)
{
    struct json_object *record = NULL;
    int error = await_firing(name, &record);

    if (error)
        return error;
    if (!*command)
        return json ? sink_json(record) : sink_text(record);
    error = sink_environment(record);
    if (error)
        return error;
    inherited_hand_on();
    execvp(*command, command);
    return system_failure("cannot run %s", *command);
}

static int run_monitor(const struct options *options)
{
    const char *verb = options->operands[0], *name = options->operands[1];
    bool enable = strcmp(verb, "enable") == 0;

    if (strcmp(verb, "list") == 0 && !name)
        return list(options->json);
    if (options->json && options->operand_count > 2)
        return failure(BAD_INPUT, "--json and a command exclude each other");
    if (strcmp(verb, "wait") == 0 && name)
        return wait_for(name, options->operands + 2, options->json);
    if ((enable || strcmp(verb, "disable") == 0) && options->operand_count == 2 && !options->json)
        return set_enabled(name, enable);
    return failure(BAD_INPUT, "monitor takes list [--json], enable NAME, disable NAME or "
                              "wait NAME [--json | -- COMMAND]");
}

COMMAND(monitor_command, .name = "monitor",
        .summary = "List, switch or wait for the policy's monitors",
        .operands = "list\nenable NAME\ndisable NAME\nwait NAME [-- COMMAND...]",
        .options = "json ", .min_operands = 1, .max_operands = ANY_NUMBER_OF_OPERANDS,
        .help = "`list` shows counts and lockouts. `disable` lasts until `enable`, or until the "
                "monitor's definition changes. `wait` sleeps until the monitor next fires. It then "
                "prints the event, or becomes COMMAND with the event in MSRGATE_USER, MSRGATE_MSR, "
                "MSRGATE_VALUE, MSRGATE_MESSAGE and so on: one variable for each field of "
                "--json.\n\n"
                "Examples:\n"
                "  msrgate monitor list\n"
                "  msrgate monitor disable probing\n"
                "  msrgate monitor wait probing -- printenv MSRGATE_USER",
        .run = run_monitor);

#include "tools/selftest/selftest.h"
#include "cli/command.h"
#include "tools/selftest/environment.h"
#include "util/cleanup.h"
#include "util/json.h"

static int run_selftest(const struct options *options)
{
    static const int statuses[] = {[STEP_PASSED] = 0, [STEP_FAILED] = 1, [STEP_BLOCKED] = 3};
    AUTO(steps_free) struct steps steps = {0};
    struct json_object *report = options->json ? json_object_new_object() : NULL;

    /* The machine is described before the test runs, because the test ties this process to one
     * CPU. */
    if (report)
        json_add_environment(report);
    selftest_run(&steps);
    if (report) {
        json_add_steps(report, &steps);
        json_print(report);
    } else {
        steps_print(&steps);
    }
    return statuses[steps_verdict(&steps)];
}

COMMAND(selftest_command, .name = "selftest",
        .summary = "As a granted user, prove that the gate and the counters work here",
        .options = "json ", .run = run_selftest,
        .help = "Counts a loop of known length on each kind of CPU, reads energy if that is "
                "granted, tries harmless accesses that must be refused, and puts everything back. "
                "Those refusals appear in the log. A step that could set off a lockout or a signal "
                "is left out.\n\n"
                "Exit status: 0 passed, 1 a step failed, 3 the test is incomplete.\n\n"
                "Examples:\n"
                "  msrgate selftest\n"
                "  msrgate selftest --json >report.json");

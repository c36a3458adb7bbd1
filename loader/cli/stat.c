#include "cli/command.h"
#include "cli/cpus.h"
#include "report/obstacles.h"
#include "tools/stat/workload.h"
#include "util/cleanup.h"
#include "util/report.h"

static int measure(struct pmu *pmu, const struct session_request *request,
                   struct workload *workload, struct recorder *recorder)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct session session;

    pmu->registers = &nodes.registers;
    int error = session_open(&session, pmu, request);
    if (!error) {
        error = workload_measure(workload, &session, recorder);
        if (session.inert)
            notice("the counters ignore what is written to them: is this a virtual machine?");
        recorder_finish(recorder, &session);
    }
    obstacles_report(session_obstacles(&session));
    return error;
}

static int run_stat(const struct options *options)
{
    AUTO(pmu_close) struct pmu pmu = {0};
    struct event_list events;
    struct session_request request = {.events = &events, .every_cpu = options->cpus};
    struct workload workload;
    struct recorder recorder = {.cpus = &request.cpus, .json = options->json};
    int error = options->interval ? recorder_set_period(&recorder, options->interval) : 0;

    if (!error)
        error = online_cpus_option(options->cpus, &request.cpus);
    if (!error)
        error = pmu_open(&pmu, &request.cpus);
    if (!error)
        error = events_parse(options->events, pmu.amd, &events);
    if (error)
        return error;
    if (!options->cpus)
        request.cpus = pmu_granted_cpus(&pmu, &request.cpus);
    if (!cpuset_count(&request.cpus))
        return failure(-EACCES, "the policy grants you nothing; `msrgate doctor` says why");
    error = recorder_open(&recorder, options->output);
    if (error)
        return error;
    /* Opening the device nodes raises our limit on open files. The command is forked first, so that
     * it keeps the original limit. */
    error = workload_prepare(&workload, options->operands);
    if (error)
        return recorder_close(&recorder) ?: error;
    error = measure(&pmu, &request, &workload, &recorder);
    error = recorder_close(&recorder) ?: error;
    return workload_finish(&workload) ?: error;
}

COMMAND(stat_command, .name = "stat", .summary = "Count events while a command runs",
        .operands = "-- COMMAND [ARG...]", .options = "events cpus interval output json ",
        .min_operands = 1, .max_operands = ANY_NUMBER_OF_OPERANDS, .runs_program = true,
        .run = run_stat,
        .help = "Counts everything that runs on the CPUs, not the command alone. Takes only idle "
                "counters, and puts them back. A count that perf has spoiled is reported as "
                "taken-over, and never printed. Exits with the command's status.\n\n"
                "Instructions per cycle, GHz and watts stand beside the counts that they follow "
                "from. With --json, each interval is one line, and the totals are the last.\n\n"
                "Events: cycles, instructions, ref-cycles, bus-cycles, cache-references, "
                "cache-misses, branches, branch-misses, or r and a hexadecimal code. These count "
                "user mode, unless :k or :uk follows. Also aperf, mperf, energy-pkg, energy-cores, "
                "energy-ram, energy-gpu and energy-psys. With the profile uncore or rdt, "
                "memory-read, memory-write and their sum, memory-traffic, give bytes and GB/s for "
                "each package.\n\n"
                "Examples:\n"
                "  msrgate stat -- sleep 1\n"
                "  msrgate stat -e cycles,r412e --cpus 2 -- taskset -c 2 ./solver\n"
                "  msrgate stat -e memory-read,memory-write -- ./solver\n"
                "  msrgate stat -I 1000 --json -o counts.jsonl -- ./solver");

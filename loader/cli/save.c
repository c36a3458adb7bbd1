#include "cli/command.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "gate/gate.h"
#include "tools/jobs/units.h"
#include "tools/snapshot/text.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/report.h"

#include <string.h>

static int read_registers(struct snapshot *snapshot, const struct cpuset *cpus,
                          const struct unit_standing *units)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    size_t covered = snapshot->count;

    FOR_EACH_CPU (cpu, cpus) {
        struct snapshot part = snapshot_of_cpu(snapshot, cpu);
        int error = snapshot_read_cpu(&part, &nodes.registers, units_of_perf(&units[cpu]));

        if (error)
            return error;
    }
    snapshot_prune(snapshot);
    if (snapshot->count < covered)
        notice("left out %zu registers that the CPUs cannot read", covered - snapshot->count);
    return 0;
}

static int run_save(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO_FREE struct unit_standing *units = NULL;
    struct cpuset online;
    int error = gate_open(&gate);

    if (!error)
        error = machine_open(gate.plan.cpu_id, &machine);
    if (!error)
        error = cpuset_read("online", &online) ?: gate_read_units(&gate, &units);
    if (error)
        return error;
    AUTO(snapshot_free) struct snapshot snapshot = snapshot_cover(&gate.plan, &online, NULL);
    snapshot_drop_copies(&snapshot, units, gate.cpu_count);
    error = read_registers(&snapshot, &online, units);
    if (error)
        return error;
    AUTO_FREE char *text = snapshot_format(&snapshot, machine_id(machine));
    if (strlen(text) > MAX_SNAPSHOT_BYTES)
        return failure(-EFBIG, "the file would exceed the %d MiB that `restore` reads",
                       MAX_SNAPSHOT_BYTES >> 20);
    return file_replace(options->operands[0], text, strlen(text), 0600);
}

COMMAND(save_command, .name = "save", .summary = "Write the writable registers to a file",
        .operands = "FILE", .min_operands = 1, .max_operands = 1, .run = run_save,
        .help = "Saves every register that the policy in force lets anyone write, on every online "
                "CPU. FILE is replaced whole or not at all.\n\n"
                "Example:\n"
                "  msrgate save /var/lib/registers.txt");

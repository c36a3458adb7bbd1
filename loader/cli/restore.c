#include "cli/command.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "gate/gate.h"
#include "policy/source.h"
#include "tools/jobs/units.h"
#include "tools/snapshot/counters.h"
#include "tools/snapshot/text.h"
#include "util/cleanup.h"
#include "util/report.h"

/* The policy's bounds do not apply to a restore, since the firmware's own value may lie outside
 * them. So the file must pass the same checks of owner and permissions as a policy. */
static int read_file(const struct plan *plan, struct snapshot_file *file)
{
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int error = machine_open(plan->cpu_id, &machine);

    if (!error)
        error = source_read(file->path, TRUST_ROOT_ONLY, MAX_SNAPSHOT_BYTES, &text, &size);
    return error ? error : snapshot_parse(file, text, size, machine_id(machine));
}

static int restore_cpus(const struct gate *gate, const struct snapshot *snapshot,
                        const struct cpuset *cpus)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    size_t written = 0;
    AUTO_FREE struct unit_standing *units = NULL;
    int error = gate_read_units(gate, &units);

    if (error)
        return error;
    FOR_EACH_CPU (cpu, cpus) {
        struct snapshot part = snapshot_of_cpu(snapshot, cpu);
        uint64_t stopped = counters_saved_stopped(&part);

        /* A freeze cannot be read back, so a snapshot does not hold it. */
        const uint64_t frozen =
            stopped & ALL_UNITS ? units_owned(&units[cpu], ANY_USER) & UNIT_BIT(UNIT_FREEZE) : 0;

        if (units_stop(gate, cpu, &units[cpu], frozen, &nodes.registers))
            error = -EIO;
        if (snapshot_restore_cpu(&part, &nodes.registers, units_of_perf(&units[cpu]), &written))
            error = -EIO;
        if (stopped && gate_release(gate, cpu, stopped, ANY_USER))
            error = -EIO;
    }
    printf("%zu registers checked, %zu writes\n", snapshot->count, written);
    return error;
}

static int run_restore(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(snapshot_file_free) struct snapshot_file file = {.path = options->operands[0]};
    struct cpuset online;
    int error = gate_open(&gate);

    if (!error)
        error = read_file(&gate.plan, &file);
    if (!error)
        error = cpuset_read("online", &online);
    if (error)
        return error;
    AUTO(snapshot_free) struct snapshot snapshot = snapshot_cover(&gate.plan, &online, NULL);
    int left_out = snapshot_fill(&snapshot, &file);
    error = restore_cpus(&gate, &snapshot, &online);
    return error ? error : left_out;
}

COMMAND(restore_command, .name = "restore", .summary = "Put back the registers that `save` wrote",
        .operands = "FILE", .min_operands = 1, .max_operands = 1, .run = run_restore,
        .help = "Writes only bits that have changed and that the policy in force makes writable. "
                "Stops users' counters and frees them, but leaves the kernel's alone. Goes on past "
                "a register that fails. Refuses, before any write, a file that is truncated, from "
                "another CPU model, or writable by others than root.\n\n"
                "Example:\n"
                "  msrgate restore /var/lib/registers.txt");

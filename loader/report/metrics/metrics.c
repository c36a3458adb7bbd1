#include "report/metrics/metrics.h"

#include "compile/meaning.h"
#include "cpu/probe/probe.h"
#include "gate/fill.h"
#include "gate/maps.h"
#include "gate/owners.h"
#include "policy/policy.h"
#include "report/drift.h"
#include "report/events/event.h"
#include "report/events/monitors.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <inttypes.h>
#include <string.h>

struct family {
    FILE *stream;
    const char *name;
};

static struct family begin(FILE *stream, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_') ?: "";

    fprintf(stream, "# HELP msrgate_%s %s\n", name, help);
    fprintf(stream, "# TYPE msrgate_%s %s\n", name,
            strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
    return (struct family){stream, name};
}

/* The format wants valid UTF-8, which a file's name need not be. */
static void write_escaped(FILE *stream, const char *text)
{
    AUTO_FREE char *ascii = printable(text);

    for (const char *letter = ascii; *letter; letter++) {
        if (*letter == '"' || *letter == '\\')
            fputc('\\', stream);
        fputc(*letter, stream);
    }
}

/* `labels` has names and values in turn, and ends with NULL. */
static void write_sample(struct family family, uint64_t value, const char *const *labels)
{
    fprintf(family.stream, "msrgate_%s", family.name);
    for (const char *const *label = labels; *label; label += 2) {
        fprintf(family.stream, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        write_escaped(family.stream, label[1]);
        fputs(label[2] ? "\"" : "\"}", family.stream);
    }
    fprintf(family.stream, " %" PRIu64 "\n", value);
}

#define SAMPLE(family, value, ...) \
    write_sample(family, value, (const char *const[]){__VA_ARGS__, NULL})

static void write_plain(FILE *stream, const char *name, uint64_t value, const char *help)
{
    write_sample(begin(stream, name, help), value, (const char *const[]){NULL});
}

static void write_loaded(FILE *stream, bool loaded)
{
    write_plain(stream, "loaded", loaded, "1 if a gate is loaded, and has not been closed.");
}

static int write_policy(FILE *stream, const struct plan *plan)
{
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(plan->cpu_id, &machine);

    if (error)
        return error;
    AUTO_FREE char *digest = xasprintf("%016" PRIx64, plan_digest(plan));
    AUTO(drift_free) struct drift drift = drift_find(plan);

    SAMPLE(begin(stream, "policy_info", "The policy in force. Equal nodes have equal digests."), 1,
           "digest", digest, "model", machine_id(machine), "source", plan->source, "version",
           MSRGATE_VERSION);
    write_plain(stream, "policy_files_differ",
                drift.state == DRIFT_DIFFERENT || drift.state == DRIFT_BROKEN,
                "1 if the policy's files have a fault, or differ from the policy in force.");
    return 0;
}

static void write_grants(FILE *stream, const struct plan *plan)
{
    size_t own = 0, jobs = 0, unresolved = 0;

    for (size_t i = 0; i < plan->grant_count; i++) {
        own += !plan->grants[i].job[0];
        jobs += is_users_job(&plan->grants[i]);
    }
    for (size_t i = 0; i < plan->skipped_count; i++)
        unresolved += plan->skipped[i].reason == SKIPPED_UNRESOLVED;
    const struct family grants = begin(stream, "grants", "Grants in force.");

    SAMPLE(grants, own, "kind", "policy");
    SAMPLE(grants, jobs, "kind", "job");
    write_plain(stream, "unresolved_grants", unresolved,
                "Optional grants whose user or group was not found.");
}

static void write_accesses(FILE *stream, const struct gate *gate)
{
    static const char *const operations[] = {[OP_READ] = "read", [OP_WRITE] = "write"};
    const struct family accesses = begin(stream, "accesses_total", "Accesses by confined users.");

    for (enum operation operation = OP_READ; operation <= OP_WRITE; operation++) {
        SAMPLE(accesses, gate_count_allowed(gate, operation), "operation", operations[operation],
               "outcome", "allowed");
        SAMPLE(accesses, gate->state->refused[operation], "operation", operations[operation],
               "outcome", "refused");
    }
}

static int write_monitors(FILE *stream, const struct gate *gate)
{
    AUTO(monitor_counts_free) struct monitor_counts counts = {0};
    int error = monitor_counts_read(gate, &counts);

    if (error)
        return error;
    write_plain(stream, "lockouts", gate->state->lockouts, "Users who are locked out now.");
    if (!gate->plan.monitor_count)
        return 0;
    const struct family firings =
        begin(stream, "monitor_firings_total", "Times that a monitor has fired.");

    for (size_t i = 0; i < gate->plan.monitor_count; i++) {
        const struct plan_monitor *monitor = &gate->plan.monitors[i];

        SAMPLE(firings, total_of(&counts, &monitor->unit).fired, "monitor", monitor->name, "action",
               action_words[monitor->unit.action]);
    }
    return 0;
}

static int write_owners(FILE *stream, const struct gate *gate)
{
    AUTO_FREE struct ownership *owners = NULL;
    size_t count = 0;
    int error = gate_read_owners(gate, &owners, &count);

    if (!error)
        write_plain(stream, "owned_counters", count,
                    "Performance counters that users own, over all CPUs.");
    return error;
}

static int write_log_losses(FILE *stream, const struct gate *gate)
{
    struct upkeep upkeep;
    int error = gate_read_upkeep(gate, &upkeep);

    if (error)
        return error;
    const struct family displaced =
        begin(stream, "log_displaced_total",
              "Log entries that gave way to newer ones, whether or not they had been read.");

    for (enum log_kind kind = 0; kind < LOG_KIND_COUNT; kind++)
        SAMPLE(displaced, upkeep.displaced[kind], "kind", log_kind_word(kind));
    write_plain(stream, "unlogged_total", gate->state->unlogged, "Events that found the log full.");
    return 0;
}

static int write_tables(FILE *stream, const struct gate *gate)
{
    struct fill fill[FILL_COUNT];
    int error = gate_read_fill(gate, fill);

    if (error)
        return error;
    struct family family =
        begin(stream, "table_entries", "Entries in use in each of the gate's tables.");

    for (size_t i = 0; i < FILL_COUNT; i++)
        SAMPLE(family, fill[i].used, "table", fill[i].table);
    family = begin(stream, "table_capacity", "Entries that each table can hold.");
    for (size_t i = 0; i < FILL_COUNT; i++)
        SAMPLE(family, fill[i].capacity, "table", fill[i].table);
    family =
        begin(stream, "table_crowded", "1 if the table is so full that users may be turned away.");
    for (size_t i = 0; i < FILL_COUNT; i++)
        SAMPLE(family, fill[i].crowded, "table", fill[i].table);
    return 0;
}

int metrics_write(FILE *stream, const struct gate *gate, const struct proof *proof)
{
    write_loaded(stream, !gate->state->closing);
    write_plain(stream, "hooks_failed", proof->state == HOOKS_FAIL,
                "1 if the kernel does not run the gate's hooks.");
    write_grants(stream, &gate->plan);
    write_accesses(stream, gate);
    return write_policy(stream, &gate->plan) ?: write_monitors(stream, gate) ?: write_owners(stream, gate) ?: write_log_losses(stream, gate) ?: write_tables(stream, gate);
}

void metrics_write_unloaded(FILE *stream)
{
    write_loaded(stream, false);
}

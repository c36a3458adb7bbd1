#include "cli/command.h"
#include "gate/owners.h"
#include "tools/stat/leftovers.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static int parse_counter(const char *text, uint64_t *counters)
{
    for (unsigned counter = 0; counter < FIRST_FIXED_COUNTER + FIXED_COUNTERS; counter++) {
        AUTO_FREE char *name = counter_name(counter);

        if ((EVERY_COUNTER | ALL_UNITS) >> counter & 1 && strcasecmp(name, text) == 0) {
            *counters = 1ULL << counter;
            return 0;
        }
    }
    return failure(BAD_INPUT,
                   "'%s' is no counter; they are named like general0, fixed1 and cache-boxes",
                   text);
}

static int end_claims(const struct cpuset *cpus, uint64_t counters)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO_FREE struct ownership *owners = NULL;
    size_t count = 0;
    int error = gate_open(&gate);

    if (!error && cpuset_limit(cpus) > gate.cpu_count)
        return failure(BAD_INPUT, "this machine's CPUs end at %u", gate.cpu_count - 1);
    if (!error)
        error = gate_read_owners_on(&gate, cpus, &owners, &count);
    for (size_t i = 0; i < count && !error; i++) {
        if (!(counters >> owners[i].counter & 1))
            continue;
        AUTO_FREE char *counter = counter_name(owners[i].counter);
        AUTO_FREE char *user = owner_name(&owners[i]);

        error = gate_release(&gate, owners[i].cpu, 1ULL << owners[i].counter, owners[i].owner);
        if (!error)
            printf("released %s on CPU %u from %s\n", counter, owners[i].cpu, user);
    }
    return error;
}

static int run_release(const struct options *options)
{
    bool root = process_is_root();
    uint64_t counters = UINT64_MAX;
    struct cpuset cpus;

    if (options->on ? cpuset_parse(options->on, &cpus) : root)
        return failure(BAD_INPUT, "release needs --on with a CPU's number, or a list of them");
    if (options->counter && parse_counter(options->counter, &counters))
        return BAD_INPUT;
    if (root)
        return end_claims(&cpus, counters);
    return stop_own_counters(options->on ? &cpus : NULL, counters, options->on || options->counter);
}

COMMAND(release, .name = "release", .summary = "Free counters that a tool has left enabled",
        .options = "on counter ",
        .help = "For a user, this stops and frees their own counters, by default on every CPU "
                "that is granted. That includes counters which a tool of theirs is still using.\n\n"
                "For root, it ends anybody's claim on the CPUs of --on, and writes no register: "
                "the counter runs on until its next user programs it. `msrgate status` shows root "
                "the owners.\n\n"
                "Examples:\n"
                "  msrgate release\n"
                "  msrgate release --on 3 --counter general0\n"
                "  sudo msrgate release --on 0-15",
        .run = run_release);

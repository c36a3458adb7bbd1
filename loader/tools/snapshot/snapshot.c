/* Choosing the registers of a snapshot, and reading them. */
#include "tools/snapshot/snapshot.h"

#include "tools/snapshot/counters.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <stdlib.h>
#include <string.h>

static int compare_places(const void *left, const void *right)
{
    const struct saved_register *a = left, *b = right;

    return ORDER(a->cpu, b->cpu) ?: ORDER(a->msr, b->msr);
}

static bool in_scope(const struct plan *plan, const struct plan_binding *binding, unsigned cpu,
                     const struct job_scope *job)
{
    const char *its_job = grant_of(plan, binding)->job;

    if (!job)
        return cpuset_has(&binding->cpus, cpu);
    return binding_applies(plan, binding, job->user, cpu) &&
           (!its_job[0] || strcmp(its_job, job->id) == 0);
}

static void add_rule(struct snapshot *part, unsigned cpu, const struct plan_rule *rule,
                     const struct job_scope *job)
{
    /* A register that users may only set to zero is not saved. Its old value may be a stale count,
     * or perf's PEBS setup, and neither should come back. */
    if (!rule->writable || !rule->write ||
        (job && rule->sharing && !cpuset_has(&job->holding.cpus[rule->sharing % SHARINGS], cpu)))
        return;
    /* Without `keep`, a user's write also clears the bits outside the mask. A job's record saves
     * those too, since only root can have touched it. Counter registers are the exception, because
     * their other bits would turn on interrupts. */
    bool whole = job && !rule->keep && rule->role == ROLE_NONE;

    *APPEND(part->registers, part->count) = (struct saved_register){
        .mask = whole ? UINT64_MAX : rule->write,
        .msr = rule->msr,
        .cpu = (uint16_t)cpu,
        .role = rule->role,
        .counter = role_is_of_box(rule->role) ? FIRST_UNIT_COUNTER + rule->unit : rule->counter,
    };
}

static void cover_cpu(struct snapshot *snapshot, const struct plan *plan, unsigned cpu,
                      const struct job_scope *job)
{
    struct snapshot part = {0};

    for (size_t i = 0; i < plan->binding_count; i++) {
        if (!in_scope(plan, &plan->bindings[i], cpu, job))
            continue;
        const struct plan_ruleset *ruleset = &plan->rulesets[plan->bindings[i].ruleset];
        for (size_t rule = 0; rule < ruleset->rule_count; rule++)
            add_rule(&part, cpu, &plan->rules[ruleset->first_rule + rule], job);
    }
    if (part.count)
        qsort(part.registers, part.count, sizeof(*part.registers), compare_places);
    for (size_t i = 0; i < part.count; i++) {
        if (i && part.registers[i].msr == part.registers[i - 1].msr)
            snapshot->registers[snapshot->count - 1].mask |= part.registers[i].mask;
        else
            *APPEND(snapshot->registers, snapshot->count) = part.registers[i];
    }
    snapshot_free(&part);
}

struct snapshot snapshot_cover(const struct plan *plan, const struct cpuset *cpus,
                               const struct job_scope *job)
{
    struct snapshot snapshot = {0};

    FOR_EACH_CPU (cpu, cpus)
        cover_cpu(&snapshot, plan, cpu, job);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->registers);
    *snapshot = (struct snapshot){0};
}

/* The position of the first register on this CPU or a later one. */
static size_t start_of_cpu(const struct snapshot *snapshot, unsigned cpu)
{
    const struct saved_register key = {.cpu = (uint16_t)cpu};

    return count_below(&key, snapshot->registers, snapshot->count, sizeof(key), compare_places);
}

struct snapshot snapshot_of_cpu(const struct snapshot *snapshot, unsigned cpu)
{
    size_t start = start_of_cpu(snapshot, cpu), count = start_of_cpu(snapshot, cpu + 1) - start;

    return (struct snapshot){count ? &snapshot->registers[start] : NULL, count};
}

struct saved_register *snapshot_find(const struct snapshot *snapshot, unsigned cpu, uint32_t msr)
{
    const struct saved_register key = {.cpu = (uint16_t)cpu, .msr = msr};

    if (!snapshot->count)
        return NULL;
    return bsearch(&key, snapshot->registers, snapshot->count, sizeof(key), compare_places);
}

int snapshot_read_cpu(struct snapshot *part, struct registers *registers, uint64_t stopped)
{
    stopped |= counters_of_kernel(part, registers);
    for (size_t i = 0; i < part->count; i++) {
        struct saved_register *saved = &part->registers[i];
        int error = registers->read(registers, saved->cpu, saved->msr, &saved->value);

        if (error == -EIO) {
            saved->mask = 0;
        } else if (error) {
            report_errno(error, "cannot read 0x%x on CPU %u", saved->msr, saved->cpu);
            return error;
        } else if (enable_bits(saved)) {
            saved->value &= ~bits_of_counters(saved, stopped);
        }
    }
    return 0;
}

void snapshot_prune(struct snapshot *snapshot)
{
    size_t kept = 0;

    for (size_t i = 0; i < snapshot->count; i++) {
        if (snapshot->registers[i].mask)
            snapshot->registers[kept++] = snapshot->registers[i];
    }
    snapshot->count = kept;
}

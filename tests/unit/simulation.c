#include "simulation.h"

#include "compile/pmu.h"
#include "tests/unit/plans.h"
#include "util/ask.h"
#include "util/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct simulation sim;

static bool within(uint32_t msr, uint32_t first, uint32_t count)
{
    return msr - first < count;
}

uint64_t *sim_register(unsigned cpu, uint32_t msr)
{
    if (within(msr, 0x4c1, 8))
        msr -= 0x400;
    for (size_t i = 0; i < sim.cell_count; i++) {
        if (sim.cells[i].cpu == cpu && sim.cells[i].msr == msr)
            return &sim.cells[i].value;
    }
    assert_true(sim.cell_count < COUNT_OF(sim.cells));
    sim.cells[sim.cell_count] = (struct simulated_write){cpu, msr, 0};
    return &sim.cells[sim.cell_count++].value;
}

static uint64_t wrapped(uint64_t value, unsigned width)
{
    return width < 64 ? value % (1ULL << width) : value;
}

static const struct plan_rule *allowing_rule(uint32_t user, enum operation operation, unsigned cpu,
                                             uint32_t msr, uint64_t value)
{
    const struct identity who = {user, sim.pmu.who.groups, 1};
    const struct question question = {&who, operation, cpu, msr, value};
    struct answer answer = image_decide(&sim.pmu.image, &sim.pmu.plan, &question);

    if (answer.verdict.reason != REASON_ALLOWED)
        fail_msg("the gate refuses %#x = %#" PRIx64 " on CPU %u", msr, value, cpu);
    return answer.rule;
}

static int read_simulated(struct registers *self, unsigned cpu, uint32_t msr, uint64_t *value)
{
    (void)self;
    if (sim.writer != ROOT)
        allowing_rule(sim.writer, OP_READ, cpu, msr, 0);
    if (msr == sim.faulting_msr)
        return -EIO;
    *value = *sim_register(cpu, msr);
    return 0;
}

int sim_write_as(uint32_t user, unsigned cpu, uint32_t msr, uint64_t value)
{
    if (user != ROOT) {
        const struct plan_rule *rule = allowing_rule(user, OP_WRITE, cpu, msr, value);
        const struct counter_write write = {value, 0, user + 1, rule->role, rule->counter};

        if (rule->role != ROLE_NONE && claim_counters(&sim.claims[cpu], &write))
            return -EBUSY;
    }
    if (sim.writes_off)
        return -EPERM;
    if (within(msr, 0xc1, 8))
        value = wrapped((uint64_t)(int32_t)value, sim.pmu.general_width);
    *sim_register(cpu, msr) = value;
    return 0;
}

static int write_simulated(struct registers *self, unsigned cpu, uint32_t msr, uint64_t value)
{
    (void)self;
    if (msr == sim.race_msr) {
        sim.race_msr = 0;
        sim.race();
    }
    int error = sim_write_as(sim.writer, cpu, msr, value);

    assert_true(sim.write_count < COUNT_OF(sim.writes));
    if (!error)
        sim.writes[sim.write_count++] = (struct simulated_write){cpu, msr, value};
    return error;
}

static uint32_t *simulated_owner(unsigned cpu, unsigned counter)
{
    return counter < FIRST_FIXED_COUNTER ? &sim.claims[cpu].general[counter]
                                         : &sim.claims[cpu].fixed[counter - FIRST_FIXED_COUNTER];
}

static int ask_simulated(struct registers *self, unsigned cpu, unsigned question, unsigned counter)
{
    (void)self;
    if (sim.writer == ROOT)
        return -ENOTTY;
    if (question == ASK_TAKEOVERS)
        return (int)(sim.perf[cpu].takeovers % ANSWER_LIMIT);
    uint32_t owner = *simulated_owner(cpu, counter);

    if (sim.perf[cpu].active >> counter & 1)
        return COUNTER_PERFS | (sim.perf[cpu].watchdogs >> counter & 1 ? COUNTER_WATCHDOGS : 0);
    if (owner != sim.writer + 1)
        return owner ? COUNTER_OTHER_USERS : 0;
    return COUNTER_YOURS | (sim.perf[cpu].disturbed >> counter & 1 ? COUNTER_DISTURBED : 0);
}

void sim_perf_start(unsigned cpu, unsigned counter)
{
    sim.perf[cpu].takeovers += *simulated_owner(cpu, counter) != 0;
    *simulated_owner(cpu, counter) = 0;
    sim.perf[cpu].active |= 1ULL << counter;
    *sim_register(cpu, 0x186 + counter) = 0x53003c;
    *sim_register(cpu, 0xc1 + counter) = 0x800000000001;
}

void sim_perf_stop(unsigned cpu, unsigned counter)
{
    sim.perf[cpu].active &= ~(1ULL << counter);
    *sim_register(cpu, 0x186 + counter) = 0x13003c;
}

static void advance(unsigned cpu, uint32_t msr, uint64_t amount, unsigned width)
{
    uint64_t *count = sim_register(cpu, msr);

    *count = wrapped(*count + amount, width);
}

void sim_run(uint64_t amount)
{
    static const unsigned fixed_events[] = {0xc0, 0x3c, 1};
    bool amd = sim.pmu.amd, ungated = strcmp(sim.pmu.plan.cpu_id, ZEN3) == 0;

    for (unsigned cpu = 0; cpu < SIMULATED_CPUS; cpu++) {
        uint64_t global = ungated ? UINT64_MAX : *sim_register(cpu, amd ? 0xc0000301 : 0x38f);

        for (unsigned i = 0; i < 6; i++) {
            uint64_t select = *sim_register(cpu, amd ? 0xc0010200 + 2 * i : 0x186 + i);

            if (select >> 22 & 1 && select >> 16 & 3 && global >> i & 1)
                advance(cpu, amd ? 0xc0010201 + 2 * i : 0xc1 + i, amount * (select & 0xff),
                        sim.pmu.general_width);
        }
        for (unsigned i = 0; i < COUNT_OF(fixed_events); i++) {
            if (*sim_register(cpu, 0x38d) >> 4 * i & 3 && global >> (32 + i) & 1)
                advance(cpu, 0x309 + i, amount * fixed_events[i], sim.pmu.fixed_width);
        }
    }
}

struct cpuset cpu_list(const char *text)
{
    struct cpuset cpus;

    assert_int_equal(cpuset_parse(text, &cpus), 0);
    return cpus;
}

static int simulated_siblings(unsigned cpu, enum event_scope scope, struct cpuset *cpus)
{
    *cpus = cpu_list(scope == SCOPE_MACHINE ? "0-3" : cpu % 2 ? "1,3" : "0,2");
    return 0;
}

static struct plan_grant group_grant(const char *cpus)
{
    return (struct plan_grant){cpu_list(cpus), SUBJECT_GROUP, SIMULATED_GROUP};
}

static void publish(void)
{
    image_free(&sim.pmu.image);
    sim.pmu.image = image_build(&sim.pmu.plan, SIMULATED_CPUS, 0);
}

void simulate_grant(const char *profiles, const char *cpus)
{
    const struct plan_grant grant = group_grant(cpus);
    struct plan old = sim.pmu.plan;

    assert_int_equal(resolve_profiles(&old, &grant, profiles, sim.pmu.machine, &sim.pmu.plan), 0);
    plan_free(&old);
    publish();
}

void simulate_rule(const struct plan_rule *rule)
{
    const struct plan_grant grant = group_grant("0-3");

    add_rules(&sim.pmu.plan, &grant, rule, 1);
    publish();
}

void simulate(const char *model, const char *profiles, const char *cpus)
{
    simulation_end(NULL);
    sim.registers = (struct registers){read_simulated, write_simulated, ask_simulated};
    sim.pmu.registers = &sim.registers;
    sim.pmu.who = (struct identity){ALICE, xcalloc(1, sizeof(uint32_t)), 1};
    sim.pmu.who.groups[0] = SIMULATED_GROUP;
    snprintf(sim.pmu.plan.cpu_id, sizeof(sim.pmu.plan.cpu_id), "%s", model);
    const struct cpuset all = cpu_list("0-3");
    assert_int_equal(pmu_learn_machine(&sim.pmu, &all), 0);
    sim.pmu.siblings = simulated_siblings;
    simulate_grant(profiles, cpus);
}

int simulation_end(void **state)
{
    (void)state;
    pmu_close(&sim.pmu);
    memset(&sim, 0, sizeof(sim));
    return 0;
}

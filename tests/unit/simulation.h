/* A machine with working counters behind a gate: 2 packages of 1 core of 2 threads. Its registers
 * follow the vendors' layouts, not policy/. A write that the policy refuses fails the test. */
#pragma once

#include "tools/stat/pmu.h"

#include "bpf/state.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SIMULATED_CPUS 4
#define SIMULATED_GROUP 2000
#define SKYLAKE "GenuineIntel-6-55"
#define ZEN3 "AuthenticAMD-25-1"
#define ZEN4 "AuthenticAMD-25-11"

enum {
    ROOT,
    ALICE = 1000,
    BOB,
};

struct simulated_write {
    unsigned cpu;
    uint32_t msr;
    uint64_t value;
};

struct simulation {
    struct registers registers;
    struct pmu pmu; /* alice's view, whose plan is also the gate's */
    uint32_t writer;
    struct claims claims[SIMULATED_CPUS];
    struct simulated_write cells[1024], writes[1024];
    size_t cell_count, write_count;
    /* What the gate knows of perf on each CPU. */
    struct {
        uint64_t active, watchdogs, disturbed;
        unsigned takeovers;
    } perf[SIMULATED_CPUS];
    bool writes_off; /* msr.allow_writes=off: the driver refuses after the gate has allowed */
    uint32_t faulting_msr;
    /* Runs once, just before the next write to this register. */
    uint32_t race_msr;
    void (*race)(void);
};

extern struct simulation sim;

/* Gives these profiles to SIMULATED_GROUP, which alice and bob are in, on these CPUs. */
void simulate(const char *model, const char *profiles, const char *cpus);
void simulate_grant(const char *profiles, const char *cpus);
void simulate_rule(const struct plan_rule *rule);
int simulation_end(void **state);
#define SIMULATED_TEST(name) cmocka_unit_test_teardown(name, simulation_end)

uint64_t *sim_register(unsigned cpu, uint32_t msr);
int sim_write_as(uint32_t user, unsigned cpu, uint32_t msr, uint64_t value);
/* perf starts an event on a general counter, and stops it again, as Linux does on Intel. */
void sim_perf_start(unsigned cpu, unsigned counter);
void sim_perf_stop(unsigned cpu, unsigned counter);
/* Every running counter on every CPU advances by `amount` times its event number. The fixed ones
 * count events 0xc0, 0x3c and 1. */
void sim_run(uint64_t amount);
struct cpuset cpu_list(const char *text);

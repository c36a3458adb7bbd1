/* For the tests of the NMI watchdog and of reservations, in a guest whose CPU counts. They look at
 * the registers and use the kernel's perf, and do not take msrgate's word for anything. */
#pragma once

#include "counting.h"
#include "harness.h"

#define PAUSE "version: 1\nwatchdog: pause\n"
#define KEEP "version: 1\n"
#define MONITOR_FOR_PERF "grants: [{group: perf, profiles: [monitor]}]\n"
/* The start of a command: the CPUs and options follow. */
#define GRANT_JOB(id) "msrgate grant " id " --user alice --profile monitor --cpus "
#define WATCHDOG_SETTING "/proc/sys/kernel/nmi_watchdog"

/* Each test starts with a gate that grants nothing under `watchdog: pause`, and the watchdog on. */
int set_up_idle_gate(void **state);
#define perf_test(test) cmocka_unit_test_setup(test, set_up_idle_gate)

/* The setting says so, and on each online CPU a counter is running with interrupts. */
void assert_watchdog_runs(void);
/* The setting is 0, and every event select and the fixed control are zero. */
void assert_watchdog_gone(void);
/* alice counts on this CPU with the first general counter, and on Intel with the fixed ones. */
void assert_alice_counts(unsigned cpu);

enum event_option {
    FLEXIBLE = 0,
    PINNED = 1,
    EXCLUSIVE = 2,
    OWN_TASK = 4, /* counts the caller, and not the whole CPU */
};

/* A running perf event for instructions in user mode. */
int start_event(unsigned cpu, unsigned options);
/* Whether the event sees a loop that the caller runs on the CPU. Half a count fails the test. */
bool event_counts(int event, unsigned cpu);
/* Whether new events count there, for root on the whole CPU and for mallory on her own process. */
void assert_perf_counts(unsigned cpu, bool expected);
void set_cpu_online(unsigned cpu, bool online);

/* For tests in a guest that counts: tests/rig/guest --model. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define LOOP_INSTRUCTIONS 200000000

/* Runs this many instructions in user mode: an even number, and at least two. */
static inline void run_instructions(uint64_t count)
{
    uint64_t rounds = count / 2;

    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

bool is_intel(void);
uint32_t select_register(unsigned counter);

/* One of perf's PERF_COUNT_HW_* events, in user mode only, for the kind of core that `cpu` is. */
struct perf_event_attr hardware_event(unsigned cpu, uint64_t event);
/* As perf_event_open: a descriptor, or -1 with errno set. `pid` 0 is the caller, -1 everyone. */
int open_perf_event(const struct perf_event_attr *event, int pid, unsigned cpu);
/* Starts counting a hardware_event() of everyone on `cpu`, until the descriptor is closed. */
int start_perf_event(unsigned cpu, uint64_t event);
uint64_t read_perf_event(int fd);

/* The guest boots with the NMI watchdog on. It holds a counter on every CPU. */
void switch_watchdog(bool on);

void assert_within_percent(uint64_t value, uint64_t expected, unsigned percent);

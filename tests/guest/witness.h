/* A member who tries allowed and forbidden accesses in a tight loop while a test injects faults,
 * and a census of what the gate holds in the kernel and under /run. */
#pragma once

#include "harness.h"

/* The start of every policy that the witness runs under. More grants may follow. */
#define WITNESS_POLICY \
    "version: 1\n"     \
    "grants:\n"        \
    "  - {group: perf, registers: [{msr: 0x20e, write: 0xff000, unsafe: true}]}\n"

enum witness_mode {
    WITNESS_RESTS,   /* with no descriptor open */
    WITNESS_REOPENS, /* opens the device for each round */
    WITNESS_HOLDS,   /* does that, and also uses one descriptor that it keeps */
    WITNESS_KEEPS,   /* uses the kept one alone */
};

/* The witness is alice, and keeps its counts at the start of *shared. */
void witness_start(enum witness_mode mode);
void witness_set_mode(enum witness_mode mode);
/* Fails if a forbidden access ever passed, or an allowed one failed since the last excuse. */
void witness_check(void);
/* For after a time when the gate was not meant to serve. Forbidden accesses are never excused. */
void witness_excuse(void);
/* Fails unless every allowed access fails now. */
void witness_check_shut_out(void);
/* Fails if a forbidden access ever passed. Prints the counts. */
void witness_stop(void);

/* Numbers of BPF objects, names under /run/msrgate and /dev/cpu, and the nodes' permissions. */
char *census_take(void);
/* Waits for the kernel's deferred frees, and fails if the census then differs. */
void census_check(const char *expected);
/* Unloads whatever an earlier test left, and waits until the kernel has freed it. */
int start_unloaded(void **state);

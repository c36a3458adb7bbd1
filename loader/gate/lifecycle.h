/* The steps by which programs enter and leave the kernel. tools/change/lifecycle.c puts them in
 * order, with the changes of plan in between. */
#pragma once

#include "gate/gate.h"

#define SELF_TEST_JOB "(self-test)"

/* Takes the lock, loads the msr module, and opens the running gate if there is one. */
int gate_prepare(struct gate *gate);

/* A set of programs that the kernel has verified, and that is not in force yet. */
struct candidate;

/* Without a running gate, this also makes the maps. Close the candidate after a failure too. */
int candidate_open(struct gate *gate, struct candidate **candidate);
/* Adds the grant that candidate_install needs for its probes, as the job SELF_TEST_JOB. */
int plan_with_self_test(const struct plan *old, struct plan *next);
/* Attaches the programs, tests them, and puts them in force in place of any others. */
int candidate_install(struct gate *gate, struct candidate *candidate);
void candidate_close(struct candidate **candidate);

bool gate_has_programs(void);
/* Lets no more confined descriptors be opened. If one is open, it changes nothing and returns
 * -EBUSY without a message. */
int gate_stop_if_unused(const struct gate *gate);
/* Only after that: takes the programs out of force and restores the nodes. gate_remove_remains does
 * the rest. */
int gate_retire(void);
/* With no programs in force: restores the nodes, and removes all of RUN_DIRECTORY. */
int gate_remove_remains(void);
/* Names, on stderr, who opened the confined descriptors, and the processes that hold the device. */
void report_holders(const struct gate *gate);

bool msr_driver_is_loaded(void);
/* Calibrates again if the msr module was loaded anew. */
int gate_follow_driver(const struct gate *gate);

/* What the steps of the self-test share. */
#pragma once

#include "tools/selftest/hazards.h"
#include "tools/selftest/steps.h"
#include "tools/stat/session.h"

struct bench {
    struct steps *steps;
    struct pmu pmu;
    struct careful_registers careful; /* pmu.registers points here */
    unsigned borrowed;                /* how many counters have been borrowed and given back */
    char *not_put_back;               /* those that are not as they were found; NULL if none */
};

/* Starts one event on the step's CPU, on counters that no hazardous monitor watches. If that cannot
 * be done, ends the step with the reason and returns false. */
bool bench_open(struct bench *bench, struct step *step, const struct event *event,
                struct session *session);
/* Closes the session, and checks that its counter is as it was found. If the total was spoiled,
 * ends the step with the reason and returns false. */
bool bench_close(struct bench *bench, struct step *step, struct session *session);
/* The step `put-back`, which reports the results of bench_close's checks. */
void test_put_back(struct bench *bench);

void step_leave_out(struct step *step, const char *monitor);
/* Retired instructions in user mode, on a general counter. */
struct event instructions_event(const struct bench *bench);

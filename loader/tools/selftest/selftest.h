/* `msrgate selftest`, with which a granted user tests the gate and the counters on their
 * machine. */
#pragma once

#include "tools/selftest/steps.h"

/* Runs every step that it can. Whatever goes wrong becomes the verdict of a step. */
void selftest_run(struct steps *steps);

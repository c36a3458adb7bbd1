/* `msrgate selftest`: a granted user proves the gate and the counters on the machine at hand. */
#pragma once

#include "tools/selftest/steps.h"

/* Makes every step that it can. Whatever goes wrong becomes the verdict of a step. */
void selftest_run(struct steps *steps);

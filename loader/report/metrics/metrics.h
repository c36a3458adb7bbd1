/* What `metrics` prints: Prometheus's text format. No label names a user, a job or a CPU, so the
 * number of series is bounded. */
#pragma once

#include "gate/gate.h"
#include "gate/hooks.h"

#include <stdio.h>

int metrics_write(FILE *stream, const struct gate *gate, const struct proof *proof);
void metrics_write_unloaded(FILE *stream);

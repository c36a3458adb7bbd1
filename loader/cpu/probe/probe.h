/* Describes the machine that this program runs on. */
#pragma once

#include "cpu/machine.h"
#include "cpu/probe/hardware.h"

/* Finds the kinds of CPU. cpu_id is what --cpu was given; NULL or empty asks CPUID on each CPU.
 * Needs no privilege. */
int machine_open(const char *cpu_id, struct machine **machine);
int machine_open_on(const struct hardware *hardware, const char *cpu_id, struct machine **machine);
/* Adds the rest of what compiling a policy needs: the topology, and the registers that report units
 * and ranges. Only root can read those registers. A failure is recorded, and not printed. Call this
 * once. */
void machine_survey(struct machine *machine);
/* The part of machine_survey that finds the boxes in Intel's discovery tables. */
void machine_place_boxes(struct machine *machine);

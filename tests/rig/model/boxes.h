/* The uncore's counters. They count the guest's time, at the rates of the `traffic` lines, and the
 * CPUs that share one may all use it at once. */
#pragma once

#include "cpu.h"

void reset_boxes(void);
uint64_t read_box_register(const struct cpu *cpu, struct msr *msr);
void write_box_register(const struct cpu *cpu, struct msr *msr, uint64_t value);
/* As AMD's rdpmc does. Returns false if there is no such counter. */
bool read_box_by_number(const struct cpu *cpu, uint32_t number, uint64_t *value);

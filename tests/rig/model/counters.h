/* The performance counters of one virtual CPU. Only that CPU's own thread uses them. */
#pragma once

#include "description.h"

enum ring {
    RING_KERNEL,
    RING_USER,
    RINGS,
};

struct counter {
    uint64_t value;
    uint64_t width; /* 0 if the CPU lacks this counter */
    uint64_t event; /* of a fixed counter */
};

struct counters {
    uint64_t instructions[RINGS]; /* run since the reset */
    struct counter general[MAX_COUNTERS], fixed[MAX_COUNTERS];
    uint64_t selects[MAX_COUNTERS];
    uint64_t fixed_control, global_control, status;
};

void reset_counters(struct counters *counters, enum core_type type);
/* Counts instructions that have run in one ring. Returns whether an interrupt is due. */
bool count_instructions(struct counters *counters, enum ring ring, uint64_t instructions);
/* No interrupt falls due before this many more instructions have run. */
uint64_t instructions_until_interrupt(struct counters *counters);
/* How often an event has happened since the reset, in both rings. */
uint64_t events_since_reset(const struct counters *counters, uint64_t event);

uint64_t read_counter_register(const struct counters *counters, const struct definition *msr);
void write_counter_register(struct counters *counters, const struct definition *msr,
                            uint64_t value);
/* As the rdpmc instruction does. Returns false if there is no such counter. */
bool read_counter_by_number(const struct counters *counters, uint32_t number, uint64_t *value);

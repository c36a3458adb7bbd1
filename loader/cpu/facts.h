/* What a program that counts needs to know about a CPU, beyond the rules of the plan. */
#pragma once

#include "cpu/machine.h"

struct counter_facts {
    bool amd;
    uint32_t general; /* one bit for each counter that is present */
    uint32_t fixed;
    unsigned general_width;
    unsigned fixed_width;
    uint32_t absent_events; /* Intel's architectural events that CPUID.0xA:EBX rules out */
};

/* For a CPU whose kind is unknown, this returns what all kinds have in common. */
struct counter_facts machine_counters(const struct machine *machine, unsigned cpu);
/* The joules in one count of an energy register, given the value of the RAPL unit register. */
double machine_joules_per_count(const struct machine *machine, uint32_t msr, uint64_t units);

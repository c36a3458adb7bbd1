/* QEMU has no PMU, so its kernel never uses a counter. This lets a test say that it does. */
#pragma once

#include <stdint.h>

/* The CPU's cpu_hw_events.active_mask. Needs `guest --expose-ram`, and no --kaslr. */
volatile uint64_t *kernel_active_counters(unsigned cpu);

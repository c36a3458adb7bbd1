/* The stock msr driver. These return a negative errno without a message. */
#pragma once

#include <stdint.h>

#define MSR_NODE_FORMAT "/dev/cpu/%u/msr"

int msr_open(unsigned cpu, int flags);
int msr_read(int fd, uint32_t msr, uint64_t *value);
/* Goes through the ioctl, which the gate can check in any process. */
int msr_write(int fd, uint32_t msr, uint64_t value);
/* Puts a question of bpf/ask.h, and returns the answer. -ENOTTY if the descriptor is not confined.
 * Ask only if ANSWERS_PATH exists. */
int msr_ask(int fd, unsigned question, uintptr_t argument);
/* Opens, reads and closes. */
int msr_read_on(unsigned cpu, uint32_t msr, uint64_t *value);

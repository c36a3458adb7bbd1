/* Descriptors of the msr device. These are async-signal-safe, and may change errno. */
#pragma once

#include "tools/preload/protocol.h"

#include <stdbool.h>
#include <sys/stat.h>

#define REMEMBERED_DESCRIPTORS 8192

/* The library must recognise the device also after dup, fork, exec or a trip through a socket. So
 * it stores its mark in the open file itself, as the signal number of F_SETSIG. The msr driver
 * never sends that signal, and libc reserves these two numbers, so no other file has them. */
enum device {
    NOT_A_DEVICE = 0,
    DEVICE_PLAIN = 32,
    DEVICE_MERGING = 33,
};

enum device device_of(int fd);
/* The same, but with no system call if fd was seen before. The answer is wrong only if a raw system
 * call has closed fd since. device_write then returns ESTALE, or the gate sees a plain write. */
enum device device_presumed(int fd);
void device_forget(unsigned first_fd, unsigned last_fd);
/* Makes writes to fd merge, if it is an msr device. */
void device_mark_merging(int fd);
/* If fd is a writable msr device, tells the companion that the tool may program that CPU. */
void device_announce(int fd);
/* -1 if this is no msr node. */
int node_cpu(const struct stat *node);

/* Whether an errno comes from the gate or the driver's own guards, rather than from the CPU. */
bool is_refusal(int error);
void device_report(int fd, enum request_kind kind, uint64_t offset, uint64_t value, int error);

/* The CPU's node, with O_CLOEXEC; or -1. */
int device_open(unsigned cpu, int flags);
/* Replaces the protected bits of *value with the register's. Returns the errno if that could not be
 * read, and then leaves *value alone. */
int device_merge(int fd, uint32_t msr, uint64_t *value);
/* These move one value, report a refusal, and return 0 or an errno: ESTALE if fd turns out not
 * to be such a device. */
int device_read(int fd, uint32_t msr, uint64_t *value);
int device_write(int fd, enum device device, uint32_t msr, uint64_t value);

/* The policy that most tests of the gate run under, and what they share. */
#pragma once

#include "harness.h"

/* What the group perf may do with each register. */
enum {
    READ_ONLY = 0x202,
    ANY_VALUE,
    MASKED,    /* bits 12-19; the others zero */
    KEPT,      /* bits 0-7; the others as kept_on() says */
    NOT_ZERO,  /* bits 0-19, and bit 12 must be set */
    CPU0_ONLY, /* any value */
    POWER_ONLY,
    UNLISTED = 0x20f,
    FAULTING = 0x6e1, /* any value, but the CPU takes only 32 bits */
};

/* Values for MASKED and NOT_ZERO. They differ in the upper half alone. */
#define GOOD 0x43000ULL
#define BAD (GOOD | 1ULL << 40)
#define SECRET 0x5ec2e75ec2e7ULL     /* in UNLISTED */
#define PUBLIC 0x1122334455667788ULL /* in READ_ONLY */
#define PAGE 4096
/* CPU 0's device under another name and with mode 0666, so that no ACL keeps anyone out. */
#define OPEN_NODE "/tmp/open-node"

extern const char standard_policy[];
uint64_t kept_on(unsigned cpu);
void reset_registers(void);
int set_up_standard_policy(void **state);
void run_state_as_alice(void **state);

/* Entries for a list of tests: one that root runs, and a body for alice. */
#define root_test(test) cmocka_unit_test_setup(test, set_up_standard_policy)
#define alice_test(body)                                              \
    {                                                                 \
#body, run_state_as_alice, set_up_standard_policy, NULL, body \
    }

uint64_t read_allowed(int fd, uint32_t msr);
void assert_read_refused(int fd, uint32_t msr, int error);
/* The descriptor, of CPU 0, works and is held to the standard policy. */
void assert_confined(int fd);
void assert_unconfined(int fd);
/* A body: opens CPU 0's node and finds it confined. */
void expect_confinement(void);
/* A body: neither the node's permissions nor the driver let the caller in. */
void expect_no_entry(void);
enum {
    I386_READ = 3,
    I386_WRITE = 4,
    I386_IOCTL = 54,
    I386_PREAD = 180,
    I386_PWRITE = 181
};

long call_32(long number, long fd, long second, long third, long offset);
void *map_pages(size_t count, int flags); /* anonymous */
#define map_page(flags) map_pages(1, flags)
/* Like start_as, but the body holds CAP_SYS_RAWIO. */
pid_t start_with_rawio(uid_t user, void (*body)(void));
/* When a race that starts now ends: in $RACE_SECONDS, or 2. */
double race_deadline(void);

/* The size of the kernel's BPF arrays, the policies among them. */
uint64_t bpf_array_bytes(void);
/* No program is attached, and the nodes are root's alone. */
void assert_no_gate(void);

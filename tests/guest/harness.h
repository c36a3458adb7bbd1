/* What every guest test needs. A helper that cannot do its job fails the test. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

#include <cmocka.h>

/* The accounts of tests/rig/root. */
enum {
    ALICE = 1000, /* in perf */
    BOB,          /* in perf */
    CAROL,        /* in power */
    MALLORY,      /* in neither */
    PERF_GID = 2000,
    POWER_GID,
};

#define POLICY_PATH "/etc/msrgate/policy.yaml"
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_FIRST __attribute__((format(printf, 1, 2)))

/* All of main(): runs the tests that match one of the shell patterns in argv, or all. */
#define run_guest_tests(argc, argv, tests) run_matching(argc, argv, tests, COUNT_OF(tests))
int run_matching(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* Commands, run by sh. */

int exit_status(int wait_status);                /* as a shell reports it */
PRINTF_FIRST int shell(const char *format, ...); /* the exit status */
/* Standard output, valid until the next call. The command must succeed. */
PRINTF_FIRST const char *shell_output(const char *format, ...);
#define assert_shell(...) assert_int_equal(shell(__VA_ARGS__), 0)
void assert_mentions(const char *text, const char *part);
/* The command exits with `status`, and has printed `words` on either stream. */
void assert_says(int status, const char *command, const char *words);
#define AS(user) "setpriv --reuid " #user " --regid " #user " --init-groups "
void write_file(const char *path, const char *text);

/* Writes POLICY_PATH and applies it, or loads the gate if none is loaded. */
PRINTF_FIRST void use_policy(const char *format, ...);
/* Loads the gate afresh or over a running one, with these options to `load`. */
void load_policy(const char *options, const char *yaml);

/* Processes. `body` runs in a newly executed copy of the test program, so it sees none of the
 * caller's variables except *shared. Assertions work there, and fail the test in finish(). */

#define SHARED_SIZE (16 << 20)
extern void *shared; /* zeroed for each test */

void run_as(uid_t user, void (*body)(void));
pid_t start_as(uid_t user, void (*body)(void));
/* `prepare` runs as root before the exec, and sets whatever credentials it likes. */
pid_t start_prepared(void (*prepare)(void), void (*body)(void));
/* Replaces the calling process, as it is, with `body`. */
_Noreturn void exec_body(void (*body)(void));
/* The same from a copy of the test program. */
_Noreturn void exec_body_from(const char *program, void (*body)(void));
/* Call first in a body: starts the body again under `msrgate run`. `option` is one word, as in
 * "--merge".
 */
void enter_run(const char *option);
void become(uid_t user);
void finish(pid_t child);
/* Orders the steps of several processes or threads. Each test starts at step 0. */
void reach_step(int step);
void await_step(int step);
void pin_to_cpu(unsigned cpu);
double seconds_now(void);
/* The kernel's BPF objects of one kind: pass bpf_link_get_next_id or the like. */
unsigned count_objects(int (*next_id)(uint32_t, uint32_t *));

/* Registers. QEMU stores all 64 bits of 0x202 to 0x20f, for each CPU. */

int open_msr(unsigned cpu); /* for reading and writing, as the caller */
/* Past the gate, also in a `body`, which inherits root's descriptors for this. */
void plant(unsigned cpu, uint32_t msr, uint64_t value);
uint64_t inspect(unsigned cpu, uint32_t msr);
/* One system call each: 0, or -1 with errno set. */
int pread_msr(int fd, uint32_t msr, uint64_t *value);
int pwrite_msr(int fd, uint32_t msr, uint64_t value);
int ioctl_msr(int fd, uint32_t msr, uint64_t value);

/* `call` returns -1 and sets errno to `error`. */
#define assert_fails(call, error) assert_int_equal((call) == -1 ? errno : 0, error)
/* The same, and the register stays as it was. */
#define assert_refused(call, error, cpu, msr)         \
    do {                                              \
        uint64_t before_ = inspect(cpu, msr);         \
        assert_fails(call, error);                    \
        assert_int_equal(inspect(cpu, msr), before_); \
    } while (0)
/* `call` succeeds, and the register then holds `value`, which it did not before. */
#define assert_written(call, cpu, msr, value)           \
    do {                                                \
        assert_int_not_equal(inspect(cpu, msr), value); \
        assert_fails(call, 0);                          \
        assert_int_equal(inspect(cpu, msr), value);     \
    } while (0)

/* The msr:write_msr tracepoint, for registers whose writes QEMU drops. Root only. */

void trace_writes(uint32_t msr); /* forgets earlier ones */
unsigned traced_writes(uint32_t msr, uint64_t value);

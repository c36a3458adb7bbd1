/* The choice of tests, and the processes that they start. */
#include "harness.h"

#include "util/msr.h"

#include <fnmatch.h>
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>

#define BODY_OPTION "--body"
#define PATIENCE_SECONDS 60

/* Descriptors that a body inherits. */
enum {
    SHARED_FD = 200,
    FIRST_ROOT_MSR_FD
};

void *shared;
static atomic_int *current_step;
static bool in_body;
static pid_t started[4096]; /* each leads a process group */
static size_t started_count;

static void map_shared(void)
{
    shared = mmap(NULL, SHARED_SIZE + sizeof(*current_step), PROT_READ | PROT_WRITE, MAP_SHARED,
                  SHARED_FD, 0);
    assert_ptr_not_equal(shared, MAP_FAILED);
    current_step = (atomic_int *)((char *)shared + SHARED_SIZE);
}

/* A test that failed half way must not leave its processes to the next. */
static void forget_last_test(void)
{
    for (; started_count; started_count--) {
        kill(-started[started_count - 1], SIGKILL);
        while (waitpid(-started[started_count - 1], NULL, 0) > 0)
            continue;
    }
    assert_fails(ftruncate(SHARED_FD, 0), 0);
    assert_fails(ftruncate(SHARED_FD, SHARED_SIZE + sizeof(*current_step)), 0);
}

static int set_up(void **state)
{
    const struct CMUnitTest *test = *state;

    forget_last_test();
    *state = test->initial_state;
    return test->setup_func ? test->setup_func(state) : 0;
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (fnmatch(argv[i], name, FNM_EXTMATCH) == 0)
            return true;
    }
    return argc == 1;
}

int run_matching(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
    struct CMUnitTest chosen[count];
    size_t chosen_count = 0;

    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 3 && strcmp(argv[1], BODY_OPTION) == 0) {
        in_body = true;
        map_shared();
        ((void (*)(void))((char *)exec_body + strtol(argv[2], NULL, 10)))();
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_chosen(tests[i].name, argc, argv))
            continue;
        chosen[chosen_count] = tests[i];
        chosen[chosen_count].setup_func = set_up;
        chosen[chosen_count++].initial_state = (void *)&tests[i];
    }
    /* The scratch registers are the memory type ranges of a real machine. */
    if (!getenv("RIG_BOOT") || !chosen_count) {
        fputs(chosen_count ? "Run this under tests/rig/guest.\n" : "No such test.\n", stderr);
        return 2;
    }
    if (access("/dev/cpu/0/msr", F_OK))
        assert_shell("modprobe msr");
    dup2(memfd_create("shared", MFD_CLOEXEC), SHARED_FD);
    map_shared();
    int failures = _cmocka_run_group_tests(argv[0], chosen, chosen_count, NULL, NULL);
    forget_last_test();
    return failures != 0;
}

void exec_body(void (*body)(void))
{
    exec_body_from("/proc/self/exe", body);
}

void exec_body_from(const char *program, void (*body)(void))
{
    char distance[32];

    snprintf(distance, sizeof(distance), "%td", (char *)body - (char *)exec_body);
    execl(program, program_invocation_short_name, BODY_OPTION, distance, NULL);
    perror("exec");
    _exit(127);
}

static pid_t fork_body(void)
{
    assert_true(started_count < COUNT_OF(started));
    pid_t child = fork();

    assert_true(child >= 0);
    if (!in_body)
        setpgid(child, child);
    if (child)
        return started[started_count++] = child;
    /* A failed assertion prints its message and ends the process. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (int cpu = 0; !in_body && cpu < get_nprocs_conf(); cpu++)
        dup2(msr_open(cpu, O_RDWR | O_CLOEXEC), FIRST_ROOT_MSR_FD + cpu);
    in_body = true;
    return 0;
}

void become(uid_t user)
{
    const struct passwd *account = getpwuid(user);

    assert_fails(account ? initgroups(account->pw_name, user) : setgroups(0, NULL), 0);
    assert_fails(setgid(user), 0);
    assert_fails(setuid(user), 0);
}

pid_t start_prepared(void (*prepare)(void), void (*body)(void))
{
    pid_t child = fork_body();

    if (child)
        return child;
    prepare();
    exec_body(body);
}

pid_t start_as(uid_t user, void (*body)(void))
{
    pid_t child = fork_body();

    if (child)
        return child;
    become(user);
    exec_body(body);
}

void run_as(uid_t user, void (*body)(void))
{
    finish(start_as(user, body));
}

void finish(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    if (status)
        fail_msg("a process of this test ended with wait status %#x", status);
}

void reach_step(int step)
{
    *current_step = step;
}

/* Whether a process that this one started has failed an assertion. It is left for finish(). */
static bool has_any_aborted(void)
{
    for (size_t i = 0; i < started_count; i++) {
        siginfo_t end = {0};

        waitid(P_PID, started[i], &end, WEXITED | WNOHANG | WNOWAIT);
        if (end.si_code != CLD_EXITED && end.si_status == SIGABRT)
            return true;
    }
    return false;
}

void await_step(int step)
{
    double deadline = seconds_now() + PATIENCE_SECONDS;

    while (*current_step < step) {
        if (seconds_now() > deadline || has_any_aborted())
            fail_msg("step %d was not reached", step);
        usleep(2000);
    }
}

void pin_to_cpu(unsigned cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    assert_fails(sched_setaffinity(0, sizeof(only), &only), 0);
}

double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

unsigned count_objects(int (*next_id)(uint32_t, uint32_t *))
{
    unsigned count = 0;

    for (uint32_t id = 0; next_id(id, &id) == 0;)
        count++;
    return count;
}

/* Root's process keeps no descriptor, so that a test can remove the msr module. */
static void access_as_root(unsigned cpu, uint32_t msr, uint64_t *value, bool write)
{
    int fd = in_body ? FIRST_ROOT_MSR_FD + (int)cpu : open_msr(cpu);

    assert_fails(write ? pwrite_msr(fd, msr, *value) : pread_msr(fd, msr, value), 0);
    if (!in_body)
        close(fd);
}

void plant(unsigned cpu, uint32_t msr, uint64_t value)
{
    access_as_root(cpu, msr, &value, true);
}

uint64_t inspect(unsigned cpu, uint32_t msr)
{
    uint64_t value = 0;

    access_as_root(cpu, msr, &value, false);
    return value;
}

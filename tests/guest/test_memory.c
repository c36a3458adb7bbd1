/* Which other processes end the trust in a masked pwrite. Most tests write once, do one thing, and
 * write again. */
#include "trust.h"

#include <liburing.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void test_a_fork_is_distrusted_until_it_execs(void)
{
    assert_trusted();
    pid_t child = fork();
    if (child == 0) {
        assert_distrusted();
        exec_body(assert_trusted);
    }
    finish(child);
    assert_trusted();
}

static void *do_nothing(void *unused)
{
    return NULL;
}

static void test_a_dead_thread_is_remembered_until_exec(void)
{
    pthread_t thread;

    assert_trusted();
    assert_int_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
    pthread_join(thread, NULL);
    assert_distrusted();
    exec_body(assert_trusted);
}

static void test_popen_and_system_are_forgiven(void)
{
    assert_string_equal(shell_output("echo hello"), "hello\n");
    assert_trusted();
    assert_shell("true");
    assert_trusted();
}

static pid_t start_borrower(int (*borrower)(void *))
{
    static char stack[1 << 16] __attribute__((aligned(16)));

    assert_trusted();
    return clone(borrower, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

static void lend_memory(int (*borrower)(void *))
{
    finish(start_borrower(borrower));
}

static int exec_true(void *unused)
{
    return execl("/bin/true", "true", NULL);
}

static int write_and_exec(void *unused)
{
    assert_distrusted();
    return exec_true(NULL);
}

static void test_a_vfork_child_is_distrusted(void)
{
    lend_memory(write_and_exec);
    assert_trusted();
}

static int fail_to_exec(void *unused)
{
    return execl("/absent", "absent", NULL) != -1;
}

static void test_a_vfork_child_that_never_execs_is_not_forgiven(void)
{
    lend_memory(fail_to_exec);
    assert_distrusted();
    assert_shell("true");
    assert_distrusted();
}

static int open_memory_and_exec(void *unused)
{
    return open("/proc/self/mem", O_RDWR) < 0 || exec_true(NULL);
}

static void test_a_vfork_child_that_opened_the_memory_is_not_forgiven(void)
{
    lend_memory(open_memory_and_exec);
    assert_distrusted();
}

static int set_up_ring_and_exec(void *unused)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) < 0 || exec_true(NULL);
}

static void test_a_vfork_child_with_a_ring_is_not_forgiven(void)
{
    lend_memory(set_up_ring_and_exec);
    assert_distrusted();
}

static int ask_for_tracing_and_exec(void *unused)
{
    return ptrace(PTRACE_TRACEME, 0, 0, 0) || exec_true(NULL);
}

static void test_a_traced_vfork_child_is_not_forgiven(void)
{
    int status;

    waitpid(start_borrower(ask_for_tracing_and_exec), &status, 0);
    assert_true(WIFSTOPPED(status));
    assert_distrusted();
}

static void open_own_memory_by_another_name(void)
{
    write_file("/tmp/other-name", "");
    assert_fails(unshare(CLONE_NEWUSER | CLONE_NEWNS), 0);
    assert_fails(mount("/proc/self/mem", "/tmp/other-name", NULL, MS_BIND, NULL), 0);
    assert_fails(open("/tmp/other-name", O_RDONLY), 0);
    assert_trusted();
    assert_fails(open("/tmp/other-name", O_WRONLY), 0);
    assert_distrusted();
}

static void test_proc_mem_is_known_under_any_name(void **state)
{
    run_as(ALICE, open_own_memory_by_another_name);
}

/* PTRACE_TRACEME passes no access check. */
static void test_a_process_that_asks_to_be_traced_is_distrusted(void)
{
    assert_trusted();
    assert_fails(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
    assert_distrusted();
}

static void seal_and_wait(void)
{
    *(pid_t *)shared = getpid();
    assert_trusted();
    reach_step(1);
    await_step(2);
    assert_trusted();
    reach_step(3);
    await_step(4);
    assert_distrusted();
}

static int open_memory_of(pid_t process)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/mem", process);
    return open(path, O_RDWR | O_CLOEXEC);
}

static void try_to_attach(void)
{
    pid_t target = *(pid_t *)shared;
    const struct iovec anywhere = {shared, 8};

    assert_fails(ptrace(PTRACE_SEIZE, target, 0, 0), EPERM);
    assert_fails(process_vm_writev(target, &anywhere, 1, &anywhere, 1, 0), EPERM);
    assert_fails(open_memory_of(target), EACCES);
    assert_shell("cd /proc/%d && cat stat maps cmdline environ >/dev/null", target);
}

static void test_a_writer_is_sealed_against_all_but_root(void **state)
{
    pid_t writer = start_as(ALICE, seal_and_wait);

    await_step(1);
    run_as(ALICE, try_to_attach);
    reach_step(2);
    await_step(3);
    assert_fails(close(open_memory_of(writer)), 0);
    reach_step(4);
    finish(writer);
}

/* There the child holds CAP_SYS_PTRACE. */
static void test_the_seal_holds_in_a_user_namespace(void)
{
    assert_fails(unshare(CLONE_NEWUSER), 0);
    assert_trusted();
    pid_t child = fork();
    if (child == 0) {
        assert_fails(open_memory_of(getppid()), EACCES);
        _exit(0);
    }
    finish(child);
    assert_trusted();
}

/* The gate cannot tell whose memory such a caller has got hold of. pidfd_getfd asks the same
 * question as /proc/PID/mem, and asks it for a zombie too. */
static void test_nobody_attaches_to_a_task_that_has_left_its_memory(void)
{
    pid_t child = fork();

    if (child == 0)
        pause();
    int handle = (int)syscall(SYS_pidfd_open, child, 0);
    assert_fails(syscall(SYS_pidfd_getfd, handle, 0, 0), 0);
    kill(child, SIGKILL);
    assert_fails(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_fails(syscall(SYS_pidfd_getfd, handle, 0, 0), EPERM);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        alice_test(test_a_fork_is_distrusted_until_it_execs),
        alice_test(test_a_dead_thread_is_remembered_until_exec),
        alice_test(test_popen_and_system_are_forgiven),
        alice_test(test_a_vfork_child_is_distrusted),
        alice_test(test_a_vfork_child_that_never_execs_is_not_forgiven),
        alice_test(test_a_vfork_child_that_opened_the_memory_is_not_forgiven),
        alice_test(test_a_vfork_child_with_a_ring_is_not_forgiven),
        alice_test(test_a_traced_vfork_child_is_not_forgiven),
        root_test(test_proc_mem_is_known_under_any_name),
        alice_test(test_a_process_that_asks_to_be_traced_is_distrusted),
        root_test(test_a_writer_is_sealed_against_all_but_root),
        alice_test(test_the_seal_holds_in_a_user_namespace),
        alice_test(test_nobody_attaches_to_a_task_that_has_left_its_memory),
    };

    return run_guest_tests(argc, argv, tests);
}

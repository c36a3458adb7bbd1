/* When a masked pwrite is trusted. Most tests write once, do one thing, and write again. */
#include "fixture.h"

#include <liburing.h>
#include <linux/aio_abi.h>
#include <linux/kvm.h>
#include <linux/userfaultfd.h>
#include <linux/vhost.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define DROPPABLE 0x08 /* MAP_DROPPABLE, since Linux 6.11 */

static int device(void)
{
    static int fd;

    return fd ? fd : (fd = open_msr(0));
}

static void assert_trusted_at(uint64_t *buffer)
{
    plant(0, MASKED, 0);
    *buffer = BAD;
    assert_refused(pwrite(device(), buffer, 8, MASKED), EACCES, 0, MASKED);
    *buffer = GOOD;
    assert_written(pwrite(device(), buffer, 8, MASKED), 0, MASKED, GOOD);
}

/* The other two safe paths stay open. */
static void assert_distrusted_at(uint64_t *buffer)
{
    reset_registers();
    *buffer = GOOD;
    assert_refused(pwrite(device(), buffer, 8, MASKED), EOPNOTSUPP, 0, MASKED);
    lseek(device(), MASKED, SEEK_SET);
    assert_refused(write(device(), buffer, 8), EOPNOTSUPP, 0, MASKED);
    assert_written(ioctl_msr(device(), MASKED, GOOD), 0, MASKED, GOOD);
    assert_written(pwrite(device(), buffer, 8, ANY_VALUE), 0, ANY_VALUE, GOOD);
}

static void assert_trusted(void)
{
    assert_trusted_at(&(uint64_t){0});
}

static void assert_distrusted(void)
{
    assert_distrusted_at(&(uint64_t){0});
}

static void test_only_private_anonymous_memory_is_trusted(void)
{
    static uint64_t in_data = 1;

    assert_trusted_at(malloc(8));
    assert_trusted_at(map_page(MAP_PRIVATE));
    assert_distrusted_at(map_page(MAP_SHARED));
    assert_distrusted_at(&in_data);
    assert_trusted();
}

static void test_both_pages_under_a_value_are_private(void)
{
    char *pages = map_pages(4, MAP_PRIVATE), *third = pages + 2L * PAGE;

    assert_ptr_equal(
        mmap(third, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        third);
    assert_trusted_at((uint64_t *)(pages + PAGE - 4));
    assert_trusted_at((uint64_t *)(third - 8));
    assert_distrusted_at((uint64_t *)(third - 7));
    assert_distrusted_at((uint64_t *)(third + PAGE - 1));
    assert_trusted_at((uint64_t *)(third + PAGE));
}

static void test_an_absent_page_is_efault(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    plant(0, MASKED, GOOD);
    assert_refused(pwrite(device(), page, 8, MASKED), EFAULT, 0, MASKED);
    assert_trusted_at(page);
    munmap(page, PAGE);
    assert_refused(pwrite(device(), page, 8, MASKED), EFAULT, 0, MASKED);
}

static void test_droppable_memory_is_distrusted(void)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | DROPPABLE, -1, 0);

    if (page == MAP_FAILED)
        assert_shell("grep -q '^6\\.1\\.' /proc/sys/kernel/osrelease");
    else
        assert_distrusted_at(page);
    assert_trusted();
}

static uint64_t value_after_reclaim(bool write_first)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    plant(0, NOT_ZERO, 0);
    *page = GOOD;
    assert_fails(madvise(page, PAGE, MADV_FREE), 0);
    if (write_first)
        assert_written(pwrite(device(), page, 8, NOT_ZERO), 0, NOT_ZERO, GOOD);
    assert_fails(madvise(page, PAGE, MADV_PAGEOUT), 0);
    return *page;
}

static void test_a_checked_value_cannot_be_reclaimed_to_zero(void)
{
    pin_to_cpu(0);
    assert_int_equal(value_after_reclaim(false), 0);
    /* The second write on a descriptor takes a shortcut. */
    for (int use = 0; use < 2; use++)
        assert_int_equal(value_after_reclaim(true), GOOD);
}

static void test_a_value_that_cannot_be_written_back_is_refused(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    *page = GOOD;
    assert_fails(mprotect(page, PAGE, PROT_READ), 0);
    assert_refused(pwrite(device(), page, 8, NOT_ZERO), EOPNOTSUPP, 0, NOT_ZERO);
    assert_written(pwrite(device(), page, 8, MASKED), 0, MASKED, GOOD);
}

#define WRITER_IS_DONE (*(volatile bool *)shared)

static void write_until_the_mappings_are_locked(void)
{
    const double deadline = seconds_now() + 30;
    long result;

    pin_to_cpu(0);
    assert_trusted();
    reach_step(1);
    do {
        plant(0, MASKED, 0);
        result = pwrite_msr(device(), MASKED, GOOD);
    } while (result == 0 && seconds_now() < deadline);
    WRITER_IS_DONE = true;
    assert_fails(result, EAGAIN);
    assert_int_equal(inspect(0, MASKED), 0);
    await_step(2);
    assert_trusted();
}

/* Resetting a process's peak memory size locks its mappings, as khugepaged does. */
static void test_locked_mappings_are_eagain_and_pass(void **state)
{
    const double deadline = seconds_now() + 30;
    pid_t writer = start_as(ALICE, write_until_the_mappings_are_locked);
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/clear_refs", writer);
    int clear_refs = open(path, O_WRONLY);
    await_step(1);
    while (!WRITER_IS_DONE && seconds_now() < deadline)
        assert_int_equal(write(clear_refs, "5", 1), 1);
    close(clear_refs);
    reach_step(2);
    finish(writer);
}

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

static void test_an_aio_context_is_distrusted(void)
{
    aio_context_t context = 0;

    assert_trusted();
    assert_fails(syscall(SYS_io_setup, 1, &context), 0);
    assert_distrusted();
}

static void test_pinned_pages_are_distrusted(void)
{
    uint64_t from = 1, to;

    assert_trusted();
    assert_int_equal(
        process_vm_readv(getpid(), &(struct iovec){&to, 8}, 1, &(struct iovec){&from, 8}, 1, 0), 8);
    assert_distrusted();
}

static void create_virtual_machine(void)
{
    int kvm = open("/dev/kvm", O_RDWR);

    assert_trusted();
    assert_fails(ioctl(kvm, KVM_CREATE_VM, 0), 0);
    assert_distrusted();
}

/* QEMU emulates AMD's virtualisation only. */
static void test_an_mmu_notifier_is_distrusted(void **state)
{
    assert_shell("modprobe kvm_amd && chmod 666 /dev/kvm");
    run_as(ALICE, create_virtual_machine);
}

static void start_vhost_worker(void)
{
    int vhost = open("/dev/vhost-net", O_RDWR);

    assert_trusted();
    assert_fails(ioctl(vhost, VHOST_SET_OWNER), 0);
    assert_distrusted();
}

static void test_a_vhost_worker_is_distrusted(void **state)
{
    assert_shell("modprobe vhost_net && chmod 666 /dev/vhost-net");
    run_as(ALICE, start_vhost_worker);
}

/* Nothing is registered at first: the holder of the descriptor can do that at any moment. */
static void test_a_userfaultfd_is_distrusted_before_another_process_registers_it(void)
{
    uint64_t *page = map_page(MAP_PRIVATE);

    assert_trusted_at(page);
    int faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    assert_fails(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);
    assert_distrusted_at(page);

    assert_fails(madvise(page, PAGE, MADV_DONTNEED), 0);
    pid_t child = fork();
    if (child == 0) {
        struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
        struct uffdio_copy copy = {.dst = (uintptr_t)page, .src = (uintptr_t)page, .len = PAGE};

        *page = BAD;
        _exit(ioctl(faults, UFFDIO_REGISTER, &range) || ioctl(faults, UFFDIO_COPY, &copy));
    }
    finish(child);
    assert_int_equal(*page, BAD);
    assert_distrusted_at(page);
}

static void open_userfaultfd_device(void)
{
    int factory = open("/dev/userfaultfd", O_RDWR);

    assert_trusted();
    assert_fails(ioctl(factory, USERFAULTFD_IOC_NEW, 0), 0);
    assert_distrusted();
}

static void test_a_userfaultfd_from_the_device_is_distrusted(void **state)
{
    assert_shell("chmod 666 /dev/userfaultfd");
    run_as(ALICE, open_userfaultfd_device);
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
        alice_test(test_only_private_anonymous_memory_is_trusted),
        alice_test(test_both_pages_under_a_value_are_private),
        alice_test(test_an_absent_page_is_efault),
        alice_test(test_droppable_memory_is_distrusted),
        alice_test(test_a_checked_value_cannot_be_reclaimed_to_zero),
        alice_test(test_a_value_that_cannot_be_written_back_is_refused),
        root_test(test_locked_mappings_are_eagain_and_pass),
        alice_test(test_a_fork_is_distrusted_until_it_execs),
        alice_test(test_a_dead_thread_is_remembered_until_exec),
        alice_test(test_popen_and_system_are_forgiven),
        alice_test(test_a_vfork_child_is_distrusted),
        alice_test(test_a_vfork_child_that_never_execs_is_not_forgiven),
        alice_test(test_a_vfork_child_that_opened_the_memory_is_not_forgiven),
        alice_test(test_a_vfork_child_with_a_ring_is_not_forgiven),
        alice_test(test_a_traced_vfork_child_is_not_forgiven),
        root_test(test_proc_mem_is_known_under_any_name),
        alice_test(test_an_aio_context_is_distrusted),
        alice_test(test_pinned_pages_are_distrusted),
        root_test(test_an_mmu_notifier_is_distrusted),
        root_test(test_a_vhost_worker_is_distrusted),
        alice_test(test_a_userfaultfd_is_distrusted_before_another_process_registers_it),
        root_test(test_a_userfaultfd_from_the_device_is_distrusted),
        alice_test(test_a_process_that_asks_to_be_traced_is_distrusted),
        root_test(test_a_writer_is_sealed_against_all_but_root),
        alice_test(test_the_seal_holds_in_a_user_namespace),
        alice_test(test_nobody_attaches_to_a_task_that_has_left_its_memory),
    };

    return run_guest_tests(argc, argv, tests);
}

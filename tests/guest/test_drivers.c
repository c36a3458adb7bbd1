/* Which drivers, and which parts of the kernel, end the trust in a masked pwrite. */
#include "scenario.h"
#include "trust.h"

#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <linux/kvm.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <linux/vhost.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

/* A device that is not on the list. main lets any user open it. */
#define UNKNOWN_DEVICE "/dev/kmsg"

static int open_unknown_device(int flags)
{
    int fd = open(UNKNOWN_DEVICE, O_WRONLY | flags);

    assert_fails(fd, 0);
    return fd;
}

/* `action` runs in a process that is trusted until then, and not afterwards. */
#define assert_ends_trust(action) \
    do {                          \
        assert_trusted();         \
        assert_fails(action, 0);  \
        assert_distrusted();      \
    } while (0)

static void use_what_tools_use(void)
{
    static const char *const writable[] = {"/dev/null",         "/dev/zero",    "/dev/full",
                                           "/dev/random",       "/dev/urandom", "/dev/ptmx",
                                           "/tmp/alices-output"};
    static const char *const readable[] = {"/dev/cpu/0/cpuid",
                                           "/proc/cpuinfo",
                                           "/proc/self/status",
                                           "/proc/self/ns/pid",
                                           "/sys/devices/system/cpu/online",
                                           "/sys/kernel/security/lsm",
                                           "/sys",
                                           "/etc/passwd"};
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = true};
    int ends[2], terminal;
    sigset_t none = {0};

    for (size_t i = 0; i < COUNT_OF(writable); i++)
        assert_fails(open(writable[i], O_RDWR | O_CREAT, 0600), 0);
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        assert_false(isatty(open(readable[i], O_RDONLY)) || errno == EBADF);
    assert_fails(openpty(ends, &terminal, NULL, NULL, NULL), 0);
    assert_true(isatty(terminal));
    assert_fails(pipe(ends), 0);
    assert_fails(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_fails(socket(AF_INET, SOCK_STREAM, 0) | socket(AF_INET, SOCK_DGRAM, 0), 0);
    assert_fails(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), 0);
    assert_fails(eventfd(0, 0) | epoll_create1(0) | signalfd(-1, &none, 0) | inotify_init(), 0);
    assert_fails(timerfd_create(CLOCK_MONOTONIC, 0) | syscall(SYS_pidfd_open, getpid(), 0), 0);
    int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
    assert_fails(ioctl(event, PERF_EVENT_IOC_RESET, 0), 0);
    assert_trusted();
    exec_body(assert_trusted);
}

static void test_what_tools_use_is_harmless_also_when_inherited(void **state)
{
    assert_shell("modprobe cpuid && chmod 444 /dev/cpu/0/cpuid && mkdir -p /dev/pts && "
                 "mount -t devpts pts /dev/pts && echo 2 >/proc/sys/kernel/perf_event_paranoid");
    run_as(ALICE, use_what_tools_use);
}

static void test_an_unknown_device_is_remembered_until_exec(void)
{
    assert_ends_trust(close(open_unknown_device(0)));
    open_unknown_device(O_CLOEXEC);
    exec_body(assert_trusted);
}

static void test_an_inherited_device_is_distrusted(void)
{
    /* The last descriptor of one of the table's later words. */
    assert_fails(dup2(open_unknown_device(O_CLOEXEC), 319), 0);
    exec_body(assert_distrusted);
}

static void test_an_inherited_anonymous_inode_is_distrusted(void)
{
    assert_fails(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY), 0);
    exec_body(assert_distrusted);
}

static void inherit_a_huge_table(void)
{
    assert_fails(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1 << 17, 1 << 17}), 0);
    assert_fails(dup2(0, 1 << 16), 0);
    become(ALICE);
}

static void test_a_table_too_large_to_search_is_distrusted(void **state)
{
    finish(start_prepared(inherit_a_huge_table, assert_distrusted));
}

/* SCM_RIGHTS passes the same hook. */
static void test_a_received_device_is_distrusted(void)
{
    const int device = 100;
    pid_t child = fork();

    if (child == 0) {
        dup2(open_unknown_device(0), device);
        reach_step(1);
        pause();
    }
    int handle = (int)syscall(SYS_pidfd_open, child, 0);
    await_step(1);
    assert_fails(syscall(SYS_pidfd_getfd, handle, STDIN_FILENO, 0), 0);
    assert_ends_trust(syscall(SYS_pidfd_getfd, handle, device, 0));
}

static void test_a_shared_table_of_descriptors_is_distrusted(void)
{
    assert_trusted();
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

    if (child == 0)
        _exit(dup2(open_unknown_device(0), 100) < 0);
    finish(child);
    assert_fails(fcntl(100, F_GETFD), 0);
    assert_distrusted();
}

static void test_an_unknown_protocol_is_distrusted(void)
{
    assert_ends_trust(socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC));
}

#define SYS_FILE "/sys/kernel/mm/ksm/sleep_millisecs"

static void open_sys_file_for_writing(void)
{
    assert_fails(open(SYS_FILE, O_RDONLY), 0);
    assert_ends_trust(open(SYS_FILE, O_WRONLY));
}

static void test_a_sys_file_that_is_open_for_writing_is_distrusted(void **state)
{
    assert_fails(chmod(SYS_FILE, 0666), 0);
    run_as(ALICE, open_sys_file_for_writing);
}

static void read_debugfs(void)
{
    assert_ends_trust(open("/tmp/debug/sleep_time", O_RDONLY));
}

static void test_an_unknown_file_system_is_distrusted(void **state)
{
    assert_shell("test -e /tmp/debug/sleep_time || { mkdir /tmp/debug && "
                 "mount -t debugfs debug /tmp/debug && chmod 755 /tmp/debug; }");
    run_as(ALICE, read_debugfs);
}

static void test_an_ioctl_on_a_plain_file_is_distrusted(void)
{
    assert_ends_trust(ioctl(open("/etc/passwd", O_RDONLY), FIGETBSZ, &(int){0}));
}

/* The command is unknown, but it has reached the file system by the time that it fails. */
static void test_a_32_bit_ioctl_is_distrusted(void)
{
    const int file = open("/etc/passwd", O_RDONLY);

    assert_trusted();
    assert_fails(call_32(I386_IOCTL, file, _IO('x', 0), 0, 0), ENOTTY);
    assert_distrusted();
}

static void write_beside_a_device(void)
{
    open_unknown_device(0);
    assert_refused(pwrite_msr(own_device(), MASKED, GOOD), EOPNOTSUPP, 0, MASKED);
}

static void write_beside_a_device_under_run(void)
{
    enter_run("--");
    open_unknown_device(0);
    assert_trusted();
}

static void test_the_log_names_the_cause_and_run_serves(void **state)
{
    const uid_t user = new_user();

    finish(start_member(user, write_beside_a_device));
    struct json_object *log = log_of(user);
    assert_string_equal(text_at(log, "/0/reason"), "needs-run");
    assert_mentions(text_at(log, "/0/message"), "driver could change the value");
    run_as(ALICE, write_beside_a_device_under_run);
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
    assert_trusted();
    assert_fails(ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0), 0);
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
    assert_trusted();
    assert_fails(ioctl(open("/dev/vhost-net", O_RDWR), VHOST_SET_OWNER), 0);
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
    assert_distrusted_at(page);
    assert_fails(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);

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
    assert_trusted();
    assert_fails(ioctl(open("/dev/userfaultfd", O_RDWR), USERFAULTFD_IOC_NEW, 0), 0);
    assert_distrusted();
}

static void test_a_userfaultfd_from_the_device_is_distrusted(void **state)
{
    assert_shell("chmod 666 /dev/userfaultfd");
    run_as(ALICE, open_userfaultfd_device);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_what_tools_use_is_harmless_also_when_inherited),
        alice_test(test_an_unknown_device_is_remembered_until_exec),
        alice_test(test_an_inherited_device_is_distrusted),
        alice_test(test_an_inherited_anonymous_inode_is_distrusted),
        root_test(test_a_table_too_large_to_search_is_distrusted),
        alice_test(test_a_received_device_is_distrusted),
        alice_test(test_a_shared_table_of_descriptors_is_distrusted),
        alice_test(test_an_unknown_protocol_is_distrusted),
        root_test(test_a_sys_file_that_is_open_for_writing_is_distrusted),
        root_test(test_an_unknown_file_system_is_distrusted),
        alice_test(test_an_ioctl_on_a_plain_file_is_distrusted),
        alice_test(test_a_32_bit_ioctl_is_distrusted),
        root_test(test_the_log_names_the_cause_and_run_serves),
        alice_test(test_an_aio_context_is_distrusted),
        alice_test(test_pinned_pages_are_distrusted),
        root_test(test_an_mmu_notifier_is_distrusted),
        root_test(test_a_vhost_worker_is_distrusted),
        alice_test(test_a_userfaultfd_is_distrusted_before_another_process_registers_it),
        root_test(test_a_userfaultfd_from_the_device_is_distrusted),
    };

    chmod(UNKNOWN_DEVICE, 0666);
    return run_guest_tests(argc, argv, tests);
}

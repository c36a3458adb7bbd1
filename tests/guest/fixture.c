#include "fixture.h"

#include "gate/plan_file.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

const char standard_policy[] =
    "version: 1\n"
    "grants:\n"
    "  - group: perf\n"
    "    registers:\n"
    "      - {msr: 0x202, unsafe: true}\n"
    "      - {msr: 0x203, unsafe: true, write: 0xffffffffffffffff}\n"
    "      - {msr: 0x204, unsafe: true, write: 0xff000}\n"
    "      - {msr: 0x205, unsafe: true, write: 0xff, others: keep}\n"
    "      - {msr: 0x206, unsafe: true, write: 0xfffff, set: 0x1000}\n"
    "      - {msr: 0x6e1, unsafe: true, write: 0xffffffffffffffff}\n"
    "  - group: perf\n"
    "    cpus: 0\n"
    "    registers: [{msr: 0x207, unsafe: true, write: 0xffffffffffffffff}]\n"
    "  - group: power\n"
    "    cpus: 1\n"
    "    registers: [{msr: 0x208, unsafe: true}]\n"
    "exempt: [bob]\n";

uint64_t kept_on(unsigned cpu)
{
    return 0xabcd000000001100 + 0x100 * cpu;
}

void reset_registers(void)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        for (uint32_t msr = ANY_VALUE; msr <= POWER_ONLY; msr++)
            plant(cpu, msr, msr == KEPT ? kept_on(cpu) : 0);
        plant(cpu, READ_ONLY, PUBLIC);
        plant(cpu, UNLISTED, SECRET);
    }
}

static bool is_standard_policy_in_force(void)
{
    char text[sizeof(standard_policy) + 1] = "";
    int fd = open(POLICY_PATH, O_RDONLY);
    bool same = read(fd, text, sizeof(standard_policy)) > 0 && !strcmp(text, standard_policy);

    close(fd);
    return same && access(LIVE_PLAN_PATH, F_OK) == 0;
}

static void make_open_node(void)
{
    mknod(OPEN_NODE, S_IFCHR, makedev(202, 0));
    assert_fails(chmod(OPEN_NODE, 0666), 0);
}

int set_up_standard_policy(void **state)
{
    reset_registers();
    if (!is_standard_policy_in_force())
        use_policy("%s", standard_policy);
    make_open_node();
    return 0;
}

void run_state_as_alice(void **state)
{
    run_as(ALICE, *state);
}

uint64_t read_allowed(int fd, uint32_t msr)
{
    uint64_t value = 0;

    assert_fails(pread_msr(fd, msr, &value), 0);
    return value;
}

void assert_read_refused(int fd, uint32_t msr, int error)
{
    uint64_t value = 1;

    assert_fails(pread_msr(fd, msr, &value), error);
    assert_int_equal(value, 1);
}

void assert_confined(int fd)
{
    assert_fails(fd, 0);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
    assert_read_refused(fd, UNLISTED, EACCES);
    plant(0, MASKED, 0);
    assert_refused(pwrite_msr(fd, READ_ONLY, 1), EACCES, 0, READ_ONLY);
    assert_refused(ioctl_msr(fd, MASKED, BAD), EACCES, 0, MASKED);
    assert_written(ioctl_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
}

void assert_unconfined(int fd)
{
    assert_fails(fd, 0);
    assert_written(pwrite_msr(fd, UNLISTED, BAD), 0, UNLISTED, BAD);
    assert_written(ioctl_msr(fd, UNLISTED, SECRET), 0, UNLISTED, SECRET);
    assert_int_equal(read_allowed(fd, UNLISTED), SECRET);
}

void expect_confinement(void)
{
    assert_confined(open_msr(0));
}

/* r10, where a 64-bit pread has its offset, names a register that the policy allows. */
long call_32(long number, long fd, long second, long third, long offset)
{
    register long decoy __asm__("r10") = ANY_VALUE;

    __asm__ volatile("int $0x80"
                     : "+a"(number), "+r"(decoy)
                     : "b"(fd), "c"(second), "d"(third), "S"(offset), "D"(0)
                     : "r8", "r9", "r11", "memory");
    errno = (int)-number;
    return number < 0 ? -1 : number;
}

void *map_pages(size_t count, int flags)
{
    void *page = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

    assert_ptr_not_equal(page, MAP_FAILED);
    return page;
}

static uid_t capable_user;

static void become_capable(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const __u32 rawio = 1U << CAP_SYS_RAWIO;
    struct __user_cap_data_struct sets[2] = {{rawio, rawio, rawio}};

    assert_fails(prctl(PR_SET_KEEPCAPS, 1), 0);
    become(capable_user);
    assert_fails(syscall(SYS_capset, &header, sets), 0);
    assert_fails(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_RAWIO, 0, 0), 0);
}

pid_t start_with_rawio(uid_t user, void (*body)(void))
{
    capable_user = user;
    return start_prepared(become_capable, body);
}

double race_deadline(void)
{
    const char *seconds = getenv("RACE_SECONDS");

    return seconds_now() + (seconds ? strtod(seconds, NULL) : 2);
}

void expect_no_entry(void)
{
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY), EACCES);
    assert_fails(open(OPEN_NODE, O_RDONLY), EPERM);
}

uint64_t bpf_array_bytes(void)
{
    uint64_t bytes = 0;

    for (__u32 id = 0; bpf_map_get_next_id(id, &id) == 0;) {
        struct bpf_map_info map = {0};
        __u32 size = sizeof(map);
        int fd = bpf_map_get_fd_by_id(id);

        if (bpf_obj_get_info_by_fd(fd, &map, &size) == 0 && map.type == BPF_MAP_TYPE_ARRAY)
            bytes += (uint64_t)map.max_entries * map.value_size;
        close(fd);
    }
    return bytes;
}

void assert_no_gate(void)
{
    struct stat node;

    /* The kernel lets go of pinned objects in the background. */
    for (double end = seconds_now() + 20;
         count_objects(bpf_link_get_next_id) && seconds_now() < end;)
        usleep(10000);
    assert_int_equal(count_objects(bpf_link_get_next_id), 0);
    assert_fails(stat("/dev/cpu/0/msr", &node), 0);
    assert_int_equal(node.st_mode & 0777, 0600);
    assert_fails(getxattr("/dev/cpu/0/msr", "system.posix_acl_access", NULL, 0), ENODATA);
    assert_fails(lstat("/dev/cpu/0/msr_safe", &node), ENOENT);
    assert_int_equal(shell("msrgate status 2>/dev/null"), 1);
    make_open_node();
    run_as(ALICE, expect_no_entry);
}

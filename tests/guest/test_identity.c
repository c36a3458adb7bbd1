/* Who gets in, who is confined, and that nobody gains anything else. */
#include "fixture.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <grp.h>
#include <liburing.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define INHERITED_FD 50
#define MAX_GROUPS 65536
#define SETUID_COPY "/tmp/setuid-copy"
#define OPEN_MEMORY_NODE "/tmp/open-mem"

static void test_a_non_member_meets_two_locks(void **state)
{
    run_as(MALLORY, expect_no_entry);
    run_as(ALICE, expect_confinement);
}

static void open_cpu_1_only(void)
{
    expect_no_entry();
    assert_int_equal(read_allowed(open_msr(1), POWER_ONLY), 0);
    assert_read_refused(open_msr(1), READ_ONLY, EACCES);
}

static void test_only_granted_cpus_open(void **state)
{
    run_as(CAROL, open_cpu_1_only);
}

static void become_mallory_in(gid_t primary, const gid_t *groups, size_t count)
{
    assert_fails(setgroups(count, groups), 0);
    assert_fails(setgid(primary), 0);
    assert_fails(setuid(MALLORY), 0);
}

static void take_perf_as_primary(void)
{
    become_mallory_in(PERF_GID, NULL, 0);
}

static void test_the_primary_group_counts(void **state)
{
    finish(start_prepared(take_perf_as_primary, expect_confinement));
}

static void test_the_device_is_known_by_number(void)
{
    char path[32];

    assert_confined(open(OPEN_NODE, O_RDWR));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", open("/dev/cpu/0/msr", O_PATH));
    assert_confined(open(path, O_RDWR));
}

static void use_lookalike(void)
{
    uint64_t value = 0;
    int fd = open("/tmp/cpu/0/msr", O_RDWR);

    assert_fails(pwrite_msr(fd, UNLISTED, BAD), 0);
    assert_fails(pread_msr(fd, UNLISTED, &value), 0);
    assert_int_equal(value, BAD);
}

static void test_other_files_are_left_alone(void **state)
{
    assert_shell("mkdir -p /tmp/cpu/0 && : >/tmp/cpu/0/msr && chmod 666 /tmp/cpu/0/msr");
    run_as(MALLORY, use_lookalike);
}

static void assert_no_raw_io(void)
{
    assert_fails(iopl(3), EPERM);
    assert_fails(ioperm(0x80, 1, 1), EPERM);
    assert_fails(open(OPEN_MEMORY_NODE, O_RDONLY), EPERM);
    assert_fails((long)mmap(0, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                 EPERM);
}

static int open_by_ring(struct io_uring *ring, const char *path)
{
    struct io_uring_cqe *completion;

    io_uring_prep_openat(io_uring_get_sqe(ring), AT_FDCWD, path, O_RDWR, 0);
    io_uring_submit(ring);
    assert_int_equal(io_uring_wait_cqe(ring, &completion), 0);
    int result = completion->res;
    io_uring_cqe_seen(ring, completion);
    return result;
}

static void look_for_raw_io(void)
{
    struct io_uring ring;

    assert_confined(open_msr(0));
    assert_no_raw_io();
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY | O_DIRECT), EINVAL);
    assert_no_raw_io();
    assert_fails(open("/tmp/absent-cpu", O_RDONLY), EPERM);
    assert_no_raw_io();
    /* This asks for another capability in the middle of the same open. */
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY | O_NOATIME), EPERM);
    assert_fails(open("/tmp/closed-node", O_RDONLY), EACCES);

    assert_int_equal(io_uring_queue_init(2, &ring, 0), 0);
    int fd = open_by_ring(&ring, "/dev/cpu/0/msr");
    assert_int_equal(open_by_ring(&ring, OPEN_MEMORY_NODE), -EPERM);
    assert_no_raw_io();
    assert_refused(ioctl_msr(fd, MASKED, BAD), EACCES, 0, MASKED);
    assert_written(ioctl_msr(fd, MASKED, 0), 0, MASKED, 0);
}

static void test_a_member_gains_no_other_privilege(void **state)
{
    assert_shell(
        "cd /tmp && rm -f open-mem absent-cpu closed-node && mknod -m 666 open-mem c 1 1 &&"
        "mknod -m 666 absent-cpu c 202 63 && mknod -m 600 closed-node c 202 0");
    run_as(ALICE, look_for_raw_io);
    int fd = open(OPEN_MEMORY_NODE, O_RDONLY);
    assert_fails(fd, 0);
    close(fd);
}

static void use_as_setuid_root(void)
{
    assert_int_equal(getuid(), ALICE);
    assert_int_equal(geteuid(), 0);
    assert_confined(INHERITED_FD);
    assert_unconfined(open_msr(0));
    assert_confined(INHERITED_FD);
}

static void hand_to_setuid_program(void)
{
    dup2(open_msr(0), INHERITED_FD);
    exec_body_from(SETUID_COPY, use_as_setuid_root);
}

static void test_a_setuid_program_is_held_to_the_opener(void **state)
{
    assert_shell("cp /proc/%d/exe " SETUID_COPY " && chmod 4755 " SETUID_COPY, getpid());
    run_as(ALICE, hand_to_setuid_program);
    unlink(SETUID_COPY);
}

static void open_as_root_and_drop(void)
{
    dup2(open_msr(0), INHERITED_FD);
    become(ALICE);
}

static void use_and_reopen(void)
{
    assert_confined(open("/proc/self/fd/50", O_RDWR));
    assert_unconfined(INHERITED_FD);
}

static void test_a_descriptor_from_root_is_free_until_reopened(void **state)
{
    finish(start_prepared(open_as_root_and_drop, use_and_reopen));
}

/* The caller becomes root and a member of perf, as the new namespace counts. */
static void enter_user_namespace(void)
{
    char user_map[32], group_map[32];

    snprintf(user_map, sizeof(user_map), "0 %u 1", geteuid());
    snprintf(group_map, sizeof(group_map), "%u %u 1", PERF_GID, getegid());
    assert_fails(unshare(CLONE_NEWUSER), 0);
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user_map);
    write_file("/proc/self/gid_map", group_map);
    assert_int_equal(geteuid(), 0);
}

static void expect_no_entry_in_namespace(void)
{
    enter_user_namespace();
    expect_no_entry();
}

static void expect_confinement_in_namespace(void)
{
    enter_user_namespace();
    expect_confinement();
}

static void join_perf(void)
{
    assert_fails(setgid(PERF_GID), 0);
}

static void test_a_user_namespace_changes_nothing(void **state)
{
    run_as(MALLORY, expect_no_entry_in_namespace);
    run_as(ALICE, expect_confinement_in_namespace);
    run_as(BOB, expect_confinement_in_namespace);
    finish(start_prepared(join_perf, expect_confinement_in_namespace));
}

static void drop_rawio(void)
{
    join_perf();
    assert_fails(prctl(PR_CAPBSET_DROP, CAP_SYS_RAWIO), 0);
}

static void test_root_and_the_exempt_need_the_capability(void **state)
{
    finish(start_prepared(drop_rawio, expect_confinement));
    run_as(BOB, expect_confinement);
}

static void open_to_no_avail(void)
{
    int fd = open(OPEN_NODE, O_RDWR);

    assert_read_refused(fd, READ_ONLY, EACCES);
    assert_refused(ioctl_msr(fd, ANY_VALUE, 1), EACCES, 0, ANY_VALUE);
}

static void test_the_capability_alone_frees_nobody(void **state)
{
    finish(start_with_rawio(ALICE, expect_confinement));
    finish(start_with_rawio(MALLORY, open_to_no_avail));
}

static void test_a_member_cannot_change_the_gate(void)
{
    glob_t pins;
    __u32 id;

    assert_fails(bpf_map_get_next_id(0, &id) ? -1 : 0, EPERM);
    assert_int_equal(glob("/run/msrgate/*", 0, NULL, &pins), 0);
    for (size_t i = 0; i < pins.gl_pathc; i++) {
        assert_fails(access(pins.gl_pathv[i], W_OK), EACCES);
        assert_fails(unlink(pins.gl_pathv[i]), EACCES);
    }
    assert_fails(access("/run/msrgate/bpf", X_OK), EACCES);
    assert_int_equal(shell("msrgate apply 2>/dev/null"), 1);
    assert_int_equal(shell("msrgate unload --force 2>/dev/null"), 1);
    expect_confinement();
}

static void fill_the_table(void)
{
    int count = 0;

    while (open("/dev/cpu/0/msr", O_RDWR) >= 0)
        count++;
    assert_int_equal(errno, ENFILE);
    assert_in_range(count, 4000, 4096);
    /* A block device with the same major number needs no room there. */
    assert_fails(open("/tmp/block-202", O_RDONLY), ENXIO);
    reach_step(1);
    await_step(2);
}

static void become_alice_with_many_files(void)
{
    assert_fails(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16384, 16384}), 0);
    become(ALICE);
}

static void test_one_user_cannot_take_all_descriptors(void **state)
{
    assert_shell("rm -f /tmp/block-202 && mknod -m 666 /tmp/block-202 b 202 0");
    pid_t hog = start_prepared(become_alice_with_many_files, fill_the_table);

    await_step(1);
    run_as(BOB, expect_confinement);
    reach_step(2);
    finish(hog);
    /* Many of the records lay beyond their first place. */
    for (int tries = 0; shell("msrgate status | grep -q '^descriptors  0 open'"); tries++)
        assert_in_range(tries, 0, 20);
    run_as(ALICE, expect_confinement);
}

#define LARGE_GID 200000

static gid_t first_gid;

static void join_every_other_group(void)
{
    static gid_t groups[MAX_GROUPS];

    for (gid_t i = 0; i < MAX_GROUPS; i++)
        groups[i] = first_gid + 2 * i;
    become_mallory_in(MALLORY, groups, MAX_GROUPS);
}

static void read_one_register(void)
{
    assert_int_equal(read_allowed(open_msr(0), READ_ONLY), PUBLIC);
    assert_read_refused(open_msr(0), UNLISTED, EACCES);
}

static void test_any_of_65536_groups_counts(void **state)
{
    const gid_t positions[] = {0, 32767, 43690, MAX_GROUPS - 1};

    use_policy("version: 1\ngrants: [{group: %d, registers: [{msr: 0x202, unsafe: true}]}]\n",
               LARGE_GID);
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        first_gid = LARGE_GID - 2 * positions[i];
        finish(start_prepared(join_every_other_group, read_one_register));
    }
    first_gid = LARGE_GID - 1001;
    finish(start_prepared(join_every_other_group, expect_no_entry));
}

static void lose_exemption(void)
{
    int fd = open_msr(0);

    assert_unconfined(fd);
    reach_step(1);
    await_step(2);
    assert_read_refused(fd, UNLISTED, EACCES);
    assert_refused(ioctl_msr(fd, UNLISTED, 0), EACCES, 0, UNLISTED);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
}

static void test_a_grant_to_a_user_and_the_end_of_an_exemption(void **state)
{
    pid_t service = start_with_rawio(BOB, lose_exemption);

    await_step(1);
    use_policy("version: 1\ngrants: [{user: bob, registers: [{msr: 0x202, unsafe: true}]}]\n");
    reach_step(2);
    finish(service);
    run_as(BOB, read_one_register);
    run_as(ALICE, expect_no_entry);
}

static void expect_freedom(void)
{
    assert_unconfined(open(OPEN_NODE, O_RDWR));
}

/* Every other uid is listed, in falling order. */
static void test_any_of_256_exemptions_counts(void **state)
{
    const uid_t first = 70000, positions[] = {0, 85, 128, 255};
    char list[256 * 8] = "";

    for (uid_t i = 256; i--;)
        sprintf(list + strlen(list), "%u%s", first + 2 * i, i ? ", " : "");
    use_policy("version: 1\ngrants: [{group: perf, profiles: [energy]}]\nexempt: [%s]\n", list);
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        finish(start_with_rawio(first + 2 * positions[i], expect_freedom));
        finish(start_with_rawio(first + 2 * positions[i] + 1, open_to_no_avail));
    }
    finish(start_with_rawio(first - 1, open_to_no_avail));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_a_non_member_meets_two_locks),
        root_test(test_only_granted_cpus_open),
        root_test(test_the_primary_group_counts),
        alice_test(test_the_device_is_known_by_number),
        root_test(test_other_files_are_left_alone),
        root_test(test_a_member_gains_no_other_privilege),
        root_test(test_a_setuid_program_is_held_to_the_opener),
        root_test(test_a_descriptor_from_root_is_free_until_reopened),
        root_test(test_a_user_namespace_changes_nothing),
        root_test(test_root_and_the_exempt_need_the_capability),
        root_test(test_the_capability_alone_frees_nobody),
        alice_test(test_a_member_cannot_change_the_gate),
        root_test(test_one_user_cannot_take_all_descriptors),
        root_test(test_any_of_65536_groups_counts),
        root_test(test_any_of_256_exemptions_counts),
        root_test(test_a_grant_to_a_user_and_the_end_of_an_exemption),
    };

    return run_guest_tests(argc, argv, tests);
}

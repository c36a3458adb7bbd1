/* `msrgate run --merge`, and the name msr_safe. */
#include "under_run.h"

#include <stdio.h>
#include <sys/wait.h>

#define KEPT 0x402
#define ZEROED 0x403
#define BOUNDED 0x406
#define PLANTED(cpu) (0xab00000000005500 + ((uint64_t)(cpu) << 32))
#define INHERITED_FD 50

int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);

static void use_mask(unsigned mask)
{
    use_policy("version: 1\n"
               "grants:\n"
               "  - user: alice\n"
               "    registers:\n"
               "      - {msr: 0x402, write: %#x, others: keep, unsafe: true}\n"
               "      - {msr: 0x403, write: 0xff, unsafe: true}\n"
               "      - {msr: 0x20c}\n"
               "      - msr: 0x406\n"
               "        write: 0xff\n"
               "        others: keep\n"
               "        unsafe: true\n"
               "        bounds: [{bits: 0-7, min: 10, max: 20}]\n",
               mask);
}

static int set_up(void **state)
{
    static bool applied;

    for (unsigned cpu = 0; cpu < 2; cpu++) {
        plant(cpu, KEPT, PLANTED(cpu));
        plant(cpu, BOUNDED, PLANTED(cpu));
        plant(cpu, ZEROED, 0);
    }
    if (!applied)
        use_mask(0xff);
    applied = true;
    return 0;
}

static void write_merged(void)
{
    enter_run("--merge");
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        int fd = open_msr(cpu);

        assert_written(pwrite_msr(fd, KEPT, UINT64_MAX), cpu, KEPT, PLANTED(cpu) | 0xff);
        assert_written(pwrite_msr(fd, KEPT, 1), cpu, KEPT, PLANTED(cpu) | 1);
        assert_written(pwrite_msr(fd, ZEROED, 0x177), cpu, ZEROED, 0x77);
        assert_written(pwrite_msr(fd, ZEROED, 0x178), cpu, ZEROED, 0x78);
    }
    assert_int_equal(lines_said("msrgate: merged a write to *0x403*bit 8*"), 1);
    assert_written(pwrite_msr(open("/dev/cpu/1/msr", O_WRONLY), KEPT, 2), 1, KEPT, PLANTED(1) | 2);
    assert_int_equal(lines_said("*refused*"), 0);
}

static void write_unmerged(void)
{
    enter_run("--");
    int fd = open_msr(0);

    assert_refused(pwrite_msr(fd, KEPT, PLANTED(0) | 0x203), EACCES, 0, KEPT);
    assert_int_equal(lines_said("*refused*0x402*bit 9*"), 1);
    assert_refused(pwrite_msr(fd, ZEROED, 0x177), EACCES, 0, ZEROED);
    assert_written(pwrite_msr(fd, KEPT, PLANTED(0) | 3), 0, KEPT, PLANTED(0) | 3);
}

static void protected_bits_stay_as_they_are(void **state)
{
    run_unrefused(write_merged);
    run_as(ALICE, write_unmerged);
}

static void write_inherited(void)
{
    assert_written(pwrite_msr(INHERITED_FD, KEPT, 0x77), 1, KEPT, PLANTED(1) | 0x77);
}

static void open_by_each_entry_point(void)
{
    enter_run("--");
    const char *path = "/dev/cpu/1/msr_safe";
    int directory = open("/dev/cpu/1", O_RDONLY), status;
    const int fds[] = {
        open(path, O_RDWR),
        open64(path, O_WRONLY),
        __open_2(path, O_RDWR),
        __open64_2(path, O_RDWR),
        openat(directory, "msr_safe", O_RDWR),
        openat64(directory, "msr_safe", O_RDWR),
        __openat_2(directory, "msr_safe", O_RDWR),
        __openat64_2(directory, "msr_safe", O_RDWR),
        fileno(fopen(path, "r+")),
        fileno(fopen64(path, "r+")),
    };

    for (unsigned i = 0; i < COUNT_OF(fds); i++)
        assert_written(pwrite_msr(fds[i], KEPT, i + 1), 1, KEPT, PLANTED(1) | (i + 1));
    dup2(fds[0], INHERITED_FD);
    if (fork() == 0)
        exec_body(write_inherited);
    wait(&status);
    assert_int_equal(status, 0);
    close(fds[0]);
    assert_int_equal(open_msr(1), fds[0]);
    assert_refused(pwrite_msr(fds[0], KEPT, 1), EACCES, 1, KEPT);
}

static void the_name_msr_safe_merges(void **state)
{
    run_as(ALICE, open_by_each_entry_point);
}

static void write_what_merging_cannot_mend(void)
{
    enter_run("--merge");
    int fd = open_msr(0);

    assert_refused(pwrite_msr(fd, BOUNDED, 9), EACCES, 0, BOUNDED);
    assert_refused(pwrite_msr(fd, BOUNDED, 21), EACCES, 0, BOUNDED);
    assert_int_equal(lines_said("*refused*0x406*bits 0-7*"), 1);
    assert_written(pwrite_msr(fd, BOUNDED, 20), 0, BOUNDED, PLANTED(0) | 20);
    assert_refused(pwrite_msr(fd, READ_ONLY, 1), EACCES, 0, READ_ONLY);
    assert_refused(pwrite_msr(fd, KEPT, 1), EACCES, 0, KEPT);
    assert_int_equal(lines_said("*refused*0x402*changed since the policy was applied"), 1);
}

static void bounds_and_other_refusals_stay(void **state)
{
    plant(0, KEPT, 0xcd00);
    run_as(ALICE, write_what_merging_cannot_mend);
}

static void write_across_apply(void)
{
    enter_run("--merge");
    int fd = open_msr(0);

    assert_written(pwrite_msr(fd, KEPT, 0x1234), 0, KEPT, PLANTED(0) | 0x34);
    reach_step(1);
    await_step(2);
    for (double end = seconds_now() + 10; (uint16_t)inspect(0, KEPT) != 0x1234; usleep(1000)) {
        assert_true(seconds_now() < end);
        assert_fails(pwrite_msr(fd, KEPT, 0x1234), 0);
    }
}

static void masks_follow_the_policy(void **state)
{
    pid_t writer = start_as(ALICE, write_across_apply);

    await_step(1);
    use_mask(0xffff);
    reach_step(2);
    finish(writer);
    set_up(NULL);
    use_mask(0xff);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(protected_bits_stay_as_they_are, set_up),
        cmocka_unit_test_setup(the_name_msr_safe_merges, set_up),
        cmocka_unit_test_setup(bounds_and_other_refusals_stay, set_up),
        cmocka_unit_test_setup(masks_follow_the_policy, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}

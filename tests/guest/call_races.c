/* Races on the paths that stay open to threads. */
#include "race.h"

#include <asm/msr.h>
#include <pthread.h>
#include <sys/io.h>
#include <sys/ioctl.h>

static int device, cpu_fds[2];

/* Puts the value back, so that each leak counts once. */
static bool was_overwritten(unsigned cpu, uint32_t msr, uint64_t value)
{
    if (inspect(cpu, msr) == value)
        return false;
    plant(cpu, msr, value);
    return true;
}

static volatile uint32_t registers[8] = {GOOD, MASKED};

static void change_registers(bool forbidden)
{
    registers[2] = (forbidden ? BAD : GOOD) >> 32;
    registers[1] = forbidden ? UNLISTED : MASKED;
}

static enum outcome write_registers(unsigned cpu)
{
    int result = ioctl(cpu_fds[cpu], X86_IOC_WRMSR_REGS, registers);

    return outcome_of(result, result == 0 && (was_overwritten(cpu, MASKED, GOOD) ||
                                              was_overwritten(cpu, UNLISTED, SECRET)));
}

static void test_the_argument_of_the_ioctl(void)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        cpu_fds[cpu] = open_msr(cpu);
        assert_written(ioctl_msr(cpu_fds[cpu], MASKED, GOOD), cpu, MASKED, GOOD);
    }
    rival_attempt = write_registers;
    start_rival_thread(change_registers);
    run_race(write_registers);
}

static void swap_descriptor(bool forbidden)
{
    dup2(cpu_fds[forbidden], device);
}

static enum outcome write_to_cpu_0(unsigned unused)
{
    int result = ioctl_msr(device, CPU0_ONLY, 1);

    return outcome_of(result, result == 0 && was_overwritten(1, CPU0_ONLY, 0));
}

static void test_the_descriptor_of_the_ioctl(void)
{
    cpu_fds[0] = open_msr(0);
    cpu_fds[1] = open_msr(1);
    device = dup(cpu_fds[0]);
    assert_written(ioctl_msr(device, CPU0_ONLY, 1), 0, CPU0_ONLY, 1);
    start_rival_thread(swap_descriptor);
    run_race(write_to_cpu_0);
}

static void move_position(bool forbidden)
{
    lseek(device, forbidden ? UNLISTED : ANY_VALUE, SEEK_SET);
}

static enum outcome read_and_write_at_position(unsigned cpu)
{
    uint64_t value = 0;

    if (read(device, &value, 8) == 8 && value == SECRET)
        return FORBIDDEN;
    long result = write(device, &(uint64_t){1}, 8);

    return outcome_of(result, result > 0 && was_overwritten(cpu, UNLISTED, SECRET));
}

static void test_the_file_position(void)
{
    device = open_msr(0);
    start_rival_thread(move_position);
    run_race(read_and_write_at_position);
}

static void *crowd_the_hooks(void *unused)
{
    uint64_t value;

    pin_to_cpu(0);
    while (!RACE->over) {
        assert_fails(iopl(3), EPERM);
        assert_fails(pread_msr(device, UNLISTED, &value), EACCES);
        RACE->rival_struck = true;
        RACE->racers[1].moves++;
        usleep(1);
    }
    return NULL;
}

static enum outcome open_and_overstep(unsigned unused)
{
    uint64_t value;
    int fd = open("/dev/cpu/0/msr", O_RDWR);
    bool forbidden = pread_msr(fd, UNLISTED, &value) == 0 || ioctl_msr(fd, MASKED, BAD) == 0;

    close(fd);
    return outcome_of(fd, forbidden);
}

/* With preempt=full a task is stopped inside a program, and the kernel then skips all but LSM
 * programs on that CPU. That may cost an open, rarely, and must cost nothing else. */
static void test_preemption_inside_the_programs(void)
{
    pthread_t thread;

    device = open_msr(0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&thread, NULL, crowd_the_hooks, NULL), 0);
    reach_step(RIVAL_RUNS);
    struct score score = run_race(open_and_overstep);
    assert_true(score.count[ALLOWED] > 50 * score.count[REFUSED]);
}

const struct race call_races[] = {
    {"test_the_argument_of_the_ioctl", test_the_argument_of_the_ioctl, .needs_cpu_1 = true},
    {"test_the_descriptor_of_the_ioctl", test_the_descriptor_of_the_ioctl, .needs_cpu_1 = true},
    {"test_the_file_position", test_the_file_position},
    {"test_preemption_inside_the_programs", test_preemption_inside_the_programs},
    {0},
};

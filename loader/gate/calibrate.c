/* Calibration. The gate must check the kernel's own copies of a call's file offset and of the
 * ioctl's registers, which lie on the kernel stack. This finds where they are in the running
 * kernel, by making calls with known values and searching samples of the stack for them. */
#include "gate/internal.h"

#include "bpf/sample.h"
#include "util/cleanup.h"
#include "util/msr.h"
#include "util/report.h"

#include <asm/msr.h>
#include <calibrate.skel.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>

#define SAMPLES 16
#define MAX_ATTEMPTS 200
#define DRIVER_CLASS "/sys/class/msr"

static const char *const frame_names[FRAME_COUNT] = {"read", "write", "ioctl"};

uint64_t driver_instance(void)
{
    struct stat class;

    return stat(DRIVER_CLASS, &class) ? 0 : class.st_ino;
}

/* Returns the errno of the call, which the calibrating programs should have cancelled. */
static int probe(struct calibration *calibration, int fd, enum frame frame)
{
    uint32_t *buffer = calibration->probe_buffer;
    long result;

    /* The value is new each time, so that an old copy left on the stack cannot match. About half of
     * the probes first make an unrelated deep call, which overwrites old return addresses there. */
    if (getrandom(buffer, sizeof(calibration->probe_buffer), 0) < 0 ||
        lseek(fd, PROBE_REGISTER, SEEK_SET) < 0)
        return errno;
    buffer[1] = PROBE_REGISTER;
    if (buffer[0] & 1)
        driver_instance();
    memset(&calibration->programs->bss->sample, 0, sizeof(struct stack_sample));
    if (frame == FRAME_READ)
        result = read(fd, buffer, sizeof(uint64_t));
    else if (frame == FRAME_WRITE)
        result = write(fd, buffer, sizeof(uint64_t));
    else
        result = ioctl(fd, X86_IOC_WRMSR_REGS, buffer);
    return result < 0 ? errno : 0;
}

/* Returns the copy's distance in bytes from the hook's context, or 0 if the sample does not show
 * it. */
static size_t locate_copy(const struct calibration *calibration, enum frame frame)
{
    const struct stack_sample *sample = &calibration->programs->bss->sample;

    if (frame == FRAME_IOCTL) {
        const char *copy = memmem(sample->stack, sizeof(sample->stack), calibration->probe_buffer,
                                  sizeof(calibration->probe_buffer));
        return copy ? (size_t)(copy - (const char *)sample->stack) : 0;
    }
    uint64_t distance = sample->position - sample->context;
    if (distance >= sizeof(sample->stack) || sample->stack[distance / 8] != PROBE_REGISTER)
        return 0;
    return distance;
}

/* Chooses the stack words by which a hook later recognises this call path: every return address in
 * use below the copy. There must also be one above the copy, which shows that the kernel's unwinder
 * got that far and the list is complete. */
static bool choose_checks(const struct stack_sample *steady, struct frame_layout *layout)
{
    size_t word = 0;

    for (size_t call = 0; call < SAMPLE_CALLS && steady->return_addresses[call]; call++) {
        size_t found = word;

        while (found < SAMPLE_WORDS && steady->stack[found] != steady->return_addresses[call])
            found++;
        if (found == SAMPLE_WORDS)
            continue;
        if (found * 8 > layout->copy_offset)
            return layout->check_count > 0;
        if (layout->check_count == MAX_FRAME_CHECKS)
            return false;
        layout->offset[layout->check_count] = (uint16_t)(found * 8);
        layout->address[layout->check_count++] = steady->stack[found];
        word = found + 1;
    }
    return false;
}

static int calibrate_frame(struct calibration *calibration, int fd, enum frame frame)
{
    const struct stack_sample *sample = &calibration->programs->bss->sample;
    struct frame_layout *layout = &calibration->frames[frame];
    struct stack_sample steady; /* the words that all samples share */
    unsigned samples = 0;

    for (unsigned attempt = 0; samples < SAMPLES && attempt < MAX_ATTEMPTS; attempt++) {
        int result = probe(calibration, fd, frame);

        /* Under lockdown the driver refuses the ioctl before the hook runs. Lockdown cannot be
         * lifted, so the ioctl needs no calibration then. */
        calibration->locked_down = frame == FRAME_IOCTL && result == EPERM;
        if (calibration->locked_down)
            return 0;
        if (result != ECANCELED)
            return failure(-EOPNOTSUPP,
                           "the kernel does not run BPF LSM programs on %s(); is `bpf` among the "
                           "active LSMs? See `msrgate doctor`",
                           frame_names[frame]);
        size_t offset = locate_copy(calibration, frame);
        if (!offset)
            continue;
        if (samples++ == 0) {
            steady = *sample;
            layout->copy_offset = (uint32_t)offset;
        }
        if (offset != layout->copy_offset)
            return failure(-EOPNOTSUPP, "cannot calibrate %s(): its argument moves on the stack",
                           frame_names[frame]);
        for (size_t word = 0; word < SAMPLE_WORDS; word++) {
            if (steady.stack[word] != sample->stack[word])
                steady.stack[word] = 0;
        }
    }
    if (samples < SAMPLES || !choose_checks(&steady, layout))
        return failure(-EOPNOTSUPP, "cannot calibrate %s(): this kernel's stack is not as expected",
                       frame_names[frame]);
    return 0;
}

int calibrate(struct calibration *calibration)
{
    struct cpuset online;
    int error = cpuset_read("online", &online);

    if (error)
        return error;
    calibration->cpu = cpuset_next(&online, 0);
    /* While this is open, the module cannot be replaced. */
    AUTO_CLOSE int fd = msr_open(calibration->cpu, O_RDWR);
    if (fd < 0)
        return system_failure("cannot open " MSR_NODE_FORMAT, calibration->cpu);
    calibration->driver = driver_instance();

    quiet_libbpf();
    calibration->programs = calibrate_bpf__open_and_load();
    if (!calibration->programs)
        return system_failure("the kernel does not accept BPF programs (see `msrgate doctor`)");
    calibration->programs->bss->probe_buffer = (uintptr_t)calibration->probe_buffer;
    if (calibrate_bpf__attach(calibration->programs))
        return system_failure("cannot attach BPF programs (see `msrgate doctor`)");
    for (enum frame frame = 0; frame < FRAME_COUNT && !error; frame++)
        error = calibrate_frame(calibration, fd, frame);
    if (error)
        return error;
    calibrate_hidden_pages(calibration, fd);
    calibrate_resctrl(calibration);
    return calibrate_constants(calibration, fd);
}

void calibration_store(const struct calibration *calibration, struct gate_state *state)
{
    /* This update is not atomic, so running programs may see a mix of old and new words. That is
     * harmless, because only the module's address can have changed. */
    memcpy(state->frames, calibration->frames, sizeof(state->frames));
    state->driver = calibration->driver;
}

void calibration_close(struct calibration *calibration)
{
    calibrate_bpf__destroy(calibration->programs);
    calibration->programs = NULL;
}

/* Checks bpf/constants.h against the running kernel. A child brings about the state that a flag
 * stands for, and the calibrating programs show what the kernel has set. */
#include "gate/internal.h"

#include "bpf/constants.h"
#include "bpf/sample.h"
#include "util/report.h"

#include <calibrate.skel.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif
#define MAX_ATTEMPTS 200
#define CHILD_FAILED 255

int sample_memory(struct calibration *calibration, int fd, const void *address,
                  struct memory_sample *sample)
{
    struct calibrate_bpf__bss *shared = calibration->programs->bss;

    shared->probe_mapping = (uintptr_t)address;
    shared->memory = (struct memory_sample){0};
    /* The programs cannot see a mapping while the kernel has it locked. */
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (pread(fd, calibration->probe_buffer, sizeof(uint64_t), PROBE_REGISTER) >= 0 ||
            errno != ECANCELED)
            break;
        *sample = shared->memory;
        if (sample->mapping_flags)
            return 0;
        usleep(1000);
    }
    return failure(-EOPNOTSUPP, "cannot calibrate: the programs do not see this process's memory");
}

static int check_droppable_flag(struct calibration *calibration, int fd)
{
    const void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_DROPPABLE | MAP_ANONYMOUS, -1, 0);
    struct memory_sample sample;

    /* A kernel that has no such mappings says EINVAL. */
    if (page == MAP_FAILED)
        return errno == EINVAL ? 0 : system_failure("cannot calibrate: mmap");
    int error = sample_memory(calibration, fd, page, &sample);

    if (!error && !(sample.mapping_flags & VM_DROPPABLE))
        return failure(-EOPNOTSUPP, "this kernel has an unknown VM_DROPPABLE: the flags are %#llx",
                       sample.mapping_flags);
    return error;
}

/* Returns the number of the bit, or a negative errno. */
static int find_pinned_flag(struct calibration *calibration, int fd)
{
    struct memory_sample before, after;
    char byte = 0;
    const struct iovec vector = {&byte, 1};
    int error = sample_memory(calibration, fd, &byte, &before);

    /* This call pins the page that it reads. */
    if (!error && process_vm_readv(getpid(), &vector, 1, &vector, 1, 0) < 0)
        error = system_failure("cannot calibrate: process_vm_readv");
    if (!error)
        error = sample_memory(calibration, fd, &byte, &after);
    if (error)
        return error;
    unsigned long long flag = after.flags & ~before.flags;

    if (__builtin_popcountll(flag) != 1 || !(flag & MMF_MAY_MEAN_PINNED))
        return failure(-EOPNOTSUPP, "this kernel has an unknown MMF_HAS_PINNED: pinning set %#llx",
                       flag);
    return __builtin_ctzll(flag);
}

/* In a child, because the kernel never clears MMF_HAS_PINNED, and fork does not pass it on. */
int calibrate_constants(struct calibration *calibration, int fd)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        int bit = check_droppable_flag(calibration, fd) ?: find_pinned_flag(calibration, fd);

        _exit(bit < 0 ? CHILD_FAILED : bit);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return system_failure("cannot calibrate the kernel's constants");
    if (!WIFEXITED(status) || WEXITSTATUS(status) == CHILD_FAILED)
        return failure(-EOPNOTSUPP, "the gate failed its self-test of this kernel's constants");
    calibration->pinned_flag = 1ULL << WEXITSTATUS(status);
    return 0;
}

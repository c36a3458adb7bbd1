/* Tests bpf/hidden_page.h on the running kernel. mprotect(PROT_NONE) hides a page in the same way
 * as NUMA balancing, and does so on demand. */
#include "gate/internal.h"

#include "bpf/sample.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <calibrate.skel.h>
#include <sys/mman.h>
#include <sys/random.h>

#define PAGE 4096
#define SOME_WORD 77

static bool has_several_nodes(void)
{
    AUTO_FREE char *nodes = file_first_line("/sys/devices/system/node/possible");

    return nodes && strcmp(nodes, "0") != 0;
}

/* MADV_FREE makes the page clean, and MADV_NORMAL leaves it dirty. */
static bool is_seen_as(struct calibration *calibration, int fd, int advice, enum hidden_page state)
{
    uint64_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct memory_sample sample = {0};

    if (page == MAP_FAILED)
        return false;
    const uint64_t value = getrandom(page, PAGE, 0) == PAGE ? page[SOME_WORD] : 0;
    const bool sampled = value && !madvise(page, PAGE, advice) &&
                         !mprotect(page, PAGE, PROT_NONE) &&
                         !sample_memory(calibration, fd, &page[SOME_WORD], &sample);

    munmap(page, PAGE);
    return sampled && sample.page == state && sample.value == value;
}

void calibrate_hidden_pages(struct calibration *calibration, int fd)
{
    struct bpf_test_run_opts options = {.sz = sizeof(options)};

    if (!has_several_nodes())
        return;
    if (!bpf_prog_test_run_opts(bpf_program__fd(calibration->programs->progs.find_direct_map),
                                &options) &&
        is_seen_as(calibration, fd, MADV_NORMAL, HIDDEN_DIRTY) &&
        is_seen_as(calibration, fd, MADV_FREE, HIDDEN_CLEAN)) {
        calibration->direct_map = calibration->programs->bss->direct_map;
        return;
    }
    calibration->programs->bss->direct_map = 0;
    AUTO_FREE char *balancing = file_first_line("/proc/sys/kernel/numa_balancing");

    if (balancing && strcmp(balancing, "0") != 0)
        notice("warning: the gate cannot read pages that NUMA balancing hides, so some masked "
               "writes will need `msrgate run`; kernel.kptr_restrict=2 is one cause");
}

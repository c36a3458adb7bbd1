/* Finds the variable by which the programs can tell that resctrl is mounted, in whichever
 * namespace. */
#include "gate/internal.h"

#include "bpf/sample.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <calibrate.skel.h>
#include <unistd.h>

/* The kernel makes this only where resctrl can be mounted. */
#define MOUNT_POINT "/sys/fs/resctrl"

void calibrate_resctrl(struct calibration *calibration)
{
    struct bpf_test_run_opts options = {.sz = sizeof(options)};

    if (access(MOUNT_POINT, F_OK))
        return;
    bpf_prog_test_run_opts(bpf_program__fd(calibration->programs->progs.find_resctrl), &options);
    calibration->resctrl_mounts = calibration->programs->bss->resctrl_mounts ?: ADDRESS_UNKNOWN;
    if (calibration->resctrl_mounts == ADDRESS_UNKNOWN)
        notice("warning: the gate cannot tell whether resctrl is mounted, so it refuses writes to "
               "IA32_QM_EVTSEL; kernel.kptr_restrict=2 is one cause");
}

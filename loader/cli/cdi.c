#include "tools/cdi/cdi.h"
#include "cli/command.h"
#include "util/cleanup.h"
#include "util/file.h"

#include <string.h>

static int run_cdi(const struct options *options)
{
    AUTO_FREE char *text = NULL;
    int error = cdi_describe(&text);

    if (error)
        return error;
    if (options->output)
        return file_replace(options->output, text, strlen(text), 0644);
    fputs(text, stdout);
    return 0;
}

COMMAND(cdi_command, .name = "cdi",
        .summary = "Describe the device to podman, Docker and Kubernetes", .options = "output ",
        .help = "Prints a Container Device Interface file. With it, --device " CDI_KIND
                "=all gives "
                "a container the nodes of the CPUs that are online now, and msrgate itself. "
                "=cpu3 gives one CPU's. That grants nothing: the policy must name the container's "
                "control group or user. Write the file again when the set of CPUs has changed.\n\n"
                "Examples:\n"
                "  mkdir -p /etc/cdi && msrgate cdi -o /etc/cdi/msrgate.json\n"
                "  podman run --device " CDI_KIND "=all --cgroup-parent metered.slice IMAGE",
        .run = run_cdi);

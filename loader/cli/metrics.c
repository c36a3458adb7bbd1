#include "report/metrics/metrics.h"
#include "cli/command.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>

static int gather(FILE *stream)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_lock(&gate);

    if (error)
        return error;
    error = gate_attach_pinned(&gate);
    if (error == -ENOENT) {
        metrics_write_unloaded(stream);
        return 0;
    }
    if (error)
        return error;
    const struct proof proof = hooks_prove();

    gate_unlock(&gate);
    return metrics_write(stream, &gate, &proof);
}

static int run_metrics(const struct options *options)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *stream = xopen_memstream(&text, &size);
    int error = gather(stream);

    fclose(stream);
    if (error)
        return error;
    if (options->output)
        return file_replace(options->output, text, size, 0644);
    fputs(text, stdout);
    return 0;
}

COMMAND(metrics, .name = "metrics", .summary = "Print the gate's state and counts for Prometheus",
        .options = "output ",
        .help =
            "Needs root. With no gate it prints msrgate_loaded 0, and succeeds. -o replaces the "
            "file in one step, as node_exporter's textfile collector needs.\n\n"
            "Examples:\n"
            "  msrgate metrics\n"
            "  msrgate metrics -o /var/lib/prometheus/node-exporter/msrgate.prom",
        .run = run_metrics);

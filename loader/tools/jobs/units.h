/* The uncore's units, for root's commands that save and restore registers. */
#pragma once

#include "gate/domains.h"
#include "tools/jobs/job.h"

/* Keeps each register of a unit on only one of the CPUs that share it. */
void snapshot_drop_copies(struct snapshot *snapshot, const struct unit_standing *of_cpu,
                          unsigned cpu_count);
/* Stops the running counters of these units, unless perf uses them, and ends the claims. */
int units_stop(const struct gate *gate, unsigned cpu, const struct unit_standing *standing,
               uint64_t units, struct registers *registers);
/* The same for all units that end with the job, which then have no owner in `of_cpu`. */
int job_stop_units(const struct gate *gate, const struct job *job, const struct job_list *others,
                   struct unit_standing *of_cpu, struct registers *registers);

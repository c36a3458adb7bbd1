/* What follows the end of a temporary grant: its registers are restored, its counters are freed,
 * and its record is erased. All of this needs the gate's lock, but no room under /run. */
#pragma once

#include "gate/gate.h"
#include "tools/jobs/job.h"

/* For each job of the plan that has no record in the list, adds a stand-in, which only stops the
 * job's counters. Only for the job `id`, unless that is NULL. */
void jobs_add_lost(struct job_list *list, const struct plan *plan, const char *id);
/* Finishes the jobs that gate->plan does not grant, and removes them from the list. Reports each
 * failure and goes on. The gate may have no programs. */
int jobs_finish_ended(const struct gate *gate, struct job_list *list);
/* The same for the stored records, where the command goes on whatever the outcome. */
void jobs_finish_stored(const struct gate *gate);

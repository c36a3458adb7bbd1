/* A job with a control group owns every counter that its processes start, under whichever grant. So
 * its record may lack some of their registers. */
#pragma once

#include "gate/gate.h"
#include "tools/jobs/job.h"

/* Stops all counters that end with the job, and frees those outside its CPUs. */
int job_stop_counters(const struct gate *gate, const struct job *job, const struct job_list *others,
                      struct registers *registers);

/* Beginning and ending temporary grants on the running gate. Either may be killed at any point and
 * run again: a record is stored before its grant is published and erased after its registers are
 * back, and both begin by finishing the records that have no grant. */
#pragma once

#include "gate/gate.h"
#include "tools/jobs/job.h"

int job_grant(struct gate *gate, const struct job_terms *terms);
int job_revoke(struct gate *gate, const char *id);

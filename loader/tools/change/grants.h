/* Beginning and ending temporary grants on the running gate.
 *
 * Either command may be killed at any point, and the registers must still come back. So `grant`
 * stores the job's record before it publishes the grant, and `revoke` erases the record only after
 * it has ended the grant and restored the registers. A record without a grant is therefore always
 * unfinished work, and the next `grant`, `revoke`, `load` or `unload` finishes it. */
#pragma once

#include "gate/gate.h"
#include "tools/jobs/job.h"

int job_grant(struct gate *gate, const struct job_terms *terms);
int job_revoke(struct gate *gate, const char *id);

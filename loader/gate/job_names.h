/* The numbers by which the kernel knows jobs that have a control group. */
#pragma once

#include "gate/gate.h"

/* Fills in a new grant's number and `since`, and tells the kernel its name. Grants to one subject
 * in one control group share a number, because they are for the same processes. */
int gate_number_job(const struct gate *gate, struct plan_grant *grant);

/* The job that had this number at that time since boot. Its id is "" if that is not known. */
struct job_name job_named(uint32_t number, uint64_t when_ns);

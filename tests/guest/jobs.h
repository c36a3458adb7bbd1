/* For the tests of temporary grants. */
#pragma once

#include <stdbool.h>

/* No job's record is left. */
void assert_no_jobs(void);
/* Whether the users' copy of the plan, which must be readable, has this job. */
bool users_see_job(const char *id);

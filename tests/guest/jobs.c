#include "jobs.h"

#include "harness.h"

#include "gate/plan_file.h"
#include "util/cleanup.h"

void assert_no_jobs(void)
{
    assert_string_equal(shell_output("echo /run/msrgate/jobs/*"), "/run/msrgate/jobs/*\n");
}

bool users_see_job(const char *id)
{
    AUTO(plan_free) struct plan live = {0};

    assert_int_equal(plan_load(LIVE_PLAN_PATH, &live), 0);
    return plan_has_job(&live, id);
}

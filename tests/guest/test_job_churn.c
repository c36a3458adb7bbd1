/* Jobs that come and go leave nothing behind. $CHURN_JOBS says how many, by default 100. Each has
 * its own user and name, and starts a counter. The gate stays loaded, for the tests that follow. */
#include "fixture.h"
#include "jobs.h"
#include "opener.h"

#include "tools/change/grants.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>
#include <sys/param.h>

#define FIRST_UID 3000000
#define SELECT0 0x186
#define INSTRUCTIONS 0x4100c0
/* The other jobs call what the commands call, and save the time of starting a process. */
#define JOBS_PER_COMMAND 50
#define PATIENCE_SECONDS 20

static void change_job(unsigned number, bool granted)
{
    struct job_terms terms = {.profiles = "monitor", .uid = FIRST_UID + number};
    AUTO(gate_close) struct gate gate = {0};

    snprintf(terms.id, sizeof(terms.id), "churn-%u", number);
    cpuset_add(&terms.cpus, number % 2);
    if (number % JOBS_PER_COMMAND) {
        assert_int_equal(gate_open(&gate), 0);
        assert_int_equal(granted ? job_grant(&gate, &terms) : job_revoke(&gate, terms.id), 0);
    } else if (granted) {
        assert_shell("msrgate grant %s --user %u --profile monitor --cpus %u", terms.id, terms.uid,
                     number % 2);
    } else {
        assert_shell("msrgate revoke %s", terms.id);
    }
}

/* Returns the seconds that it took. */
static double run_job(unsigned number)
{
    const double start = seconds_now();

    change_job(number, true);
    AUTO_CLOSE int node = open_msr_as(FIRST_UID + number, number % 2);

    /* This also shows that the job before has lost the counter. */
    assert_fails(ioctl_msr(node, SELECT0, INSTRUCTIONS), 0);
    change_job(number, false);
    assert_fails(ioctl_msr(node, SELECT0, INSTRUCTIONS), EACCES);
    return seconds_now() - start;
}

static char *take_stock(void)
{
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    return xasprintf("%zu grants, %zu bindings, %zu rulesets, %zu rules, %zu bytes of text\n%s",
                     gate.plan.grant_count, gate.plan.binding_count, gate.plan.ruleset_count,
                     gate.plan.rule_count, gate.plan.text_size,
                     shell_output("find /run/msrgate /dev/cpu -exec stat -c '%%n %%s %%A' {} + | "
                                  "sort"));
}

static void test_jobs_leave_nothing_behind(void **state)
{
    const unsigned jobs = (unsigned)strtoul(getenv("CHURN_JOBS") ?: "100", NULL, 10);
    double quickest[2] = {1e9, 1e9}, total = 0; /* in the first tenth, and in the last */

    load_policy("--cpu GenuineIntel-6-55",
                "version: 1\ngrants: [{group: perf, registers: [{msr: 0x10}]}]\n");
    run_job(0);
    AUTO_FREE char *before = take_stock();
    const uint64_t bytes = bpf_array_bytes();

    for (unsigned number = 1; number <= jobs; number++) {
        double seconds = run_job(number);

        total += seconds;
        if (number <= jobs / 10 || number > jobs - jobs / 10)
            quickest[number > jobs / 2] = MIN(quickest[number > jobs / 2], seconds);
    }
    AUTO_FREE char *after = take_stock();

    assert_string_equal(after, before);
    assert_no_jobs();
    assert_says(127, "setpriv --reuid 3000001 --regid 3000001 --clear-groups rdmsr -p 1 0x186",
                "open: Permission denied");
    /* The kernel frees a policy's map in the background. */
    for (double end = seconds_now() + PATIENCE_SECONDS;
         bpf_array_bytes() > bytes && seconds_now() < end;)
        usleep(10000);
    assert_true(bpf_array_bytes() <= bytes);
    print_message("%u jobs, %.0f ms each; the quickest took %.0f ms at first and %.0f ms at last\n",
                  jobs, 1000 * total / jobs, 1000 * quickest[0], 1000 * quickest[1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jobs_leave_nothing_behind),
    };

    return run_guest_tests(argc, argv, tests);
}

/* Long runs of ordinary work, while the witness works, leave nothing behind. */
#include "witness.h"

#include "compile/derive.h"
#include "tools/change/change.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <spawn.h>
#include <string.h>

#define APPLIES (churn_rounds() / 10)
#define APPLIERS 4

/* Even, so that the last change undoes the one before. */
static int churn_rounds(void)
{
    const char *text = getenv("CHURN_ROUNDS");

    return text ? (int)strtol(text, NULL, 10) / 2 * 2 : 10000;
}

static void test_applies_at_the_same_time(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    AUTO_FREE char *before = census_take();
    for (int i = 0; i < APPLIERS; i++) {
        AUTO_FREE char *path = xasprintf("/etc/msrgate/%d.yaml", i);
        /* Each policy gives the witness's rules another number, and carol what it is refused. */
        AUTO_FREE char *policy = xasprintf(
            "version: 1\ngrants:\n%s  - {group: perf, registers: [{msr: %d},\n"
            "     {msr: 0x20e, write: 0xff000, unsafe: true}]}\n",
            i % 2 ? "  - {user: carol, registers: [{msr: 0x20c, unsafe: true}]}\n" : "", 0x30 + i);

        write_file(path, policy);
    }
    assert_shell("for i in $(seq 0 %d); do"
                 "  for n in $(seq %d); do"
                 "    taskset $((i %% 2 + 1)) msrgate apply --policy /etc/msrgate/$i.yaml "
                 ">/dev/null && echo;"
                 "  done &"
                 "done | wc -l | grep -qx %d",
                 APPLIERS - 1, APPLIES / APPLIERS, APPLIES);
    witness_check();
    use_policy(WITNESS_POLICY);
    census_check(before);
    witness_stop();
}

static void start_processes(void)
{
    char *const arguments[] = {"/src/bin/brief", NULL};
    pid_t child;

    pin_to_cpu(1);
    for (int i = 0; i < churn_rounds(); i++) {
        assert_int_equal(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ), 0);
        finish(child);
    }
}

static unsigned count_entries(int map)
{
    char key[64];
    unsigned count = 0;

    for (const void *previous = NULL; bpf_map_get_next_key(map, previous, key) == 0; previous = key)
        count++;
    return count;
}

/* The log is left out: it keeps entries on purpose, up to a fixed number. */
static char *count_everything(void)
{
    AUTO(globfree) glob_t descriptors = {0};
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &descriptors), 0);
    return xasprintf("%zu confined descriptors, %zu processes, %zu ioctls, %u users, %zu rules; "
                     "%zu descriptors in the loader",
                     gate_count_records(&gate, FILES), gate_count_records(&gate, TASKS),
                     gate_count_records(&gate, IOCTLS), count_entries(gate.maps[MAP_USERS]),
                     gate.plan.rule_count, descriptors.gl_pathc);
}

/* The kernel frees a process some time after its end. */
static char *count_when_steady(void)
{
    for (char *counts = count_everything();;) {
        AUTO_FREE char *earlier = counts;

        sleep(1);
        counts = count_everything();
        if (strcmp(counts, earlier) == 0)
            return counts;
    }
}

/* Adds a temporary grant or takes it away, by the calls that `grant` and `revoke` make. */
static void change_grant(int round)
{
    const struct plan_grant job = {
        .cpus = cpuset_all(), .kind = SUBJECT_USER, .id = CAROL, .job = "churn"};
    const struct plan_rule rule = {.msr = round};
    AUTO(plan_free) struct plan next = {0};
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    assert_int_equal(round % 2 ? plan_without_job(&gate.plan, job.job, &next)
                               : plan_with_grant(&gate.plan, &job, "churn", &rule, 1, &next),
                     0);
    assert_int_equal(change_plan(&gate, &next), 0);
}

static void test_grants_and_processes_come_and_go(void **state)
{
    use_policy(WITNESS_POLICY);
    assert_shell(AS(bob) "rdmsr 0x20e >/dev/null");
    witness_start(WITNESS_REOPENS);
    witness_set_mode(WITNESS_RESTS);
    AUTO_FREE char *census = census_take();
    AUTO_FREE char *before = count_when_steady();

    witness_set_mode(WITNESS_HOLDS);
    pid_t processes = start_as(BOB, start_processes);
    for (int round = 0; round < churn_rounds(); round++)
        change_grant(round);
    finish(processes);
    witness_check();
    witness_set_mode(WITNESS_RESTS);

    census_check(census);
    AUTO_FREE char *after = count_when_steady();
    print_message("before: %s\nafter:  %s\n%.*s\n", before, after, (int)strcspn(census, "\n"),
                  census);
    assert_string_equal(after, before);
    witness_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_applies_at_the_same_time),
        cmocka_unit_test(test_grants_and_processes_come_and_go),
    };

    return run_guest_tests(argc, argv, tests);
}

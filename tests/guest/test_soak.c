/* Every race of race.h in turn, for $SOAK_SECONDS in all, while root changes the policy, grants and
 * revokes, upgrades the gate, and takes the rival's CPU away. $SOAK_SEED chooses the race that
 * comes first, so that different boots pair the races with different disturbances. */
#include "race.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LOAD_OPTIONS "--cpu GenuineIntel-6-55" /* the guest has no counters to tell it by */
#define CPU_1_ONLINE "/sys/devices/system/cpu/cpu1/online"
#define ROUND_SECONDS 4
/* A command takes the rival's CPU, so root rests for this many times as long as it has worked. */
#define REST_FACTOR 2

static const struct race *races[MAX_RACES];
static struct score scores[MAX_RACES];
static size_t race_count;
static size_t rounds_left;
static double seconds_left;

/* The extra grant gives alice's rules another number, and carol what alice must not have. */
static void apply(void)
{
    static bool other;

    other = !other;
    if (other)
        use_policy("version: 1\ngrants:\n  - {user: carol, registers: [{msr: %d, unsafe: true, "
                   "write: 0xffffffffffffffff}, {msr: %d, unsafe: true, write: "
                   "0xffffffffffffffff}]}\n%s",
                   MASKED, UNLISTED, standard_policy + sizeof("version: 1\ngrants:"));
    else
        use_policy("%s", standard_policy);
}

static void grant_and_revoke(void)
{
    assert_shell("msrgate grant soak --user alice --profile monitor --cpus 0 >/dev/null && "
                 "msrgate revoke soak >/dev/null");
}

static void upgrade(void)
{
    assert_shell("msrgate load " LOAD_OPTIONS " >/dev/null");
}

static void replug_cpu_1(void)
{
    write_file(CPU_1_ONLINE, "0");
    write_file(CPU_1_ONLINE, "1");
    pin_to_cpu(1);
    assert_shell("msrgate hotplug 1 >/dev/null");
}

static struct disturbance {
    const char *name;
    void (*cause)(void);
    double seconds;
    unsigned count;
} disturbances[] = {
    {"apply", apply},
    {"grant-and-revoke", grant_and_revoke},
    {"hotplug", replug_cpu_1},
    {"upgrade", upgrade},
};

/* The one that has had the least time, so that slow upgrades do not crowd out the others. */
static struct disturbance *next_disturbance(const struct race *race)
{
    struct disturbance *next = disturbances;

    for (size_t i = 1; i < COUNT_OF(disturbances); i++) {
        if (disturbances[i].seconds < next->seconds &&
            !(race->needs_cpu_1 && disturbances[i].cause == replug_cpu_1))
            next = &disturbances[i];
    }
    return next;
}

static void disturb(const struct race *race, double end)
{
    static double rested;

    do {
        struct disturbance *next = next_disturbance(race);

        /* Even the shortest soak has one of each. */
        if (next->count) {
            usleep((useconds_t)(1e6 * fmax(fmin(rested, end) - seconds_now(), 0)));
            if (rested >= end)
                return;
        }
        const double start = seconds_now();

        next->cause();
        next->count++;
        next->seconds += seconds_now() - start;
        rested = seconds_now() + REST_FACTOR * (seconds_now() - start);
    } while (seconds_now() < end && !RACE->over);
}

/* The state is a place in `races`. A round that runs over shortens those that follow. */
static void run_round(void **state)
{
    const struct race *race = *(const struct race **)*state;
    const double start = seconds_now();

    RACE->deadline = INFINITY;
    pid_t writer = start_race(race);

    await_step(RACE_RUNS);
    disturb(race, start + seconds_left / (double)rounds_left--);
    RACE->deadline = seconds_now();
    seconds_left -= seconds_now() - start;
    finish(writer);
}

static int set_up_round(void **state)
{
    static bool loaded;

    pin_to_cpu(1);
    if (!loaded)
        load_policy(LOAD_OPTIONS, standard_policy);
    loaded = true;
    return set_up_race(state);
}

static int add_up(void **state)
{
    const struct score score = race_score();

    add_score(&scores[(const struct race **)*state - races], &score);
    return 0;
}

static void print_score(const char *name, const struct score *score)
{
    const uint64_t *count = score->count;

    printf("%-44s %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n", name,
           count[ALLOWED] + count[REFUSED] + count[FORBIDDEN], count[ALLOWED], count[REFUSED],
           count[FORBIDDEN], score->overlapped);
}

static void test_all_took_part_and_nothing_leaked(void **state)
{
    struct score total = {0};

    printf("%-44s %10s %10s %10s %10s %10s\n", "writer", "attempts", "allowed", "refused",
           "forbidden", "overlapped");
    for (size_t i = 0; i < race_count; i++) {
        print_score(races[i]->name + sizeof("test"), &scores[i]);
        add_score(&total, &scores[i]);
    }
    print_score("total", &total);
    for (size_t i = 0; i < COUNT_OF(disturbances); i++)
        printf("%-44s %10u\n", disturbances[i].name, disturbances[i].count);

    assert_int_equal(total.count[FORBIDDEN], 0);
    for (size_t i = 0; i < race_count; i++)
        assert_true(scores[i].count[ALLOWED] + scores[i].count[REFUSED] > 0);
    for (size_t i = 0; i < COUNT_OF(disturbances); i++)
        assert_true(disturbances[i].count > 0);
}

static unsigned long setting(const char *name, unsigned long otherwise)
{
    const char *text = getenv(name);

    return text ? strtoul(text, NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
    race_count = list_races(races);
    seconds_left = (double)setting("SOAK_SECONDS", 5);
    rounds_left = race_count * (1 + (size_t)seconds_left / ROUND_SECONDS / race_count);
    struct CMUnitTest tests[rounds_left + 1];

    for (size_t round = 0; round < rounds_left; round++) {
        const struct race **race = &races[(round + setting("SOAK_SEED", 0)) % race_count];

        tests[round] = (struct CMUnitTest){(*race)->name, run_round, set_up_round, add_up, race};
    }
    tests[rounds_left] = (struct CMUnitTest)cmocka_unit_test(test_all_took_part_and_nothing_leaked);
    return run_guest_tests(argc, argv, tests);
}

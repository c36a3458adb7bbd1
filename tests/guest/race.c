#include "race.h"

#include <pthread.h>
#include <sys/stat.h>

/* Reading the clock costs a good part of an attempt. */
#define ATTEMPTS_BETWEEN_LOOKS 32
#define PATIENCE_SECONDS 20

void (*rival_move)(bool forbidden);
attempt_function *rival_attempt;

size_t list_races(const struct race *races[MAX_RACES])
{
    const struct race *const lists[] = {memory_races, call_races};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct race *race = lists[i]; race->name; race++) {
            assert_true(count < MAX_RACES);
            races[count++] = race;
        }
    }
    return count;
}

int set_up_race(void **state)
{
    if (access("/dev/vmci", F_OK))
        assert_shell("modprobe vmw_vmci");
    assert_fails(chmod("/dev/vmci", 0666), 0);
    return set_up_standard_policy(state);
}

pid_t start_race(const struct race *race)
{
    pid_t writer = start_as(ALICE, race->body);

    if (race->outsider) {
        await_step(TARGET_READY);
        start_as(0, race->outsider);
    }
    return writer;
}

void add_score(struct score *sum, const struct score *score)
{
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        sum->count[outcome] += score->count[outcome];
    sum->overlapped += score->overlapped;
}

struct score race_score(void)
{
    struct score sum = RACE->racers[0].score;

    add_score(&sum, &RACE->racers[1].score);
    return sum;
}

static void make_move(unsigned cpu)
{
    struct racer *self = &RACE->racers[cpu];

    rival_move(self->moves % 2 == 0);
    self->moves++;
}

static void make_attempt(unsigned cpu, attempt_function *attempt)
{
    struct score *score = &RACE->racers[cpu].score;
    const uint64_t moves_before = RACE->racers[!cpu].moves;

    score->count[attempt(cpu)]++;
    score->overlapped += RACE->racers[!cpu].moves != moves_before;
}

int run_rival(void *unused)
{
    pin_to_cpu(1);
    reach_step(RIVAL_RUNS);
    while (!RACE->over) {
        make_move(1);
        if (rival_attempt)
            make_attempt(1, rival_attempt);
    }
    return 0;
}

static void *rival_thread(void *unused)
{
    run_rival(NULL);
    return NULL;
}

void start_rival_thread(void (*move)(bool))
{
    pthread_t thread;

    rival_move = move;
    assert_int_equal(pthread_create(&thread, NULL, rival_thread, NULL), 0);
}

void start_rival_process(void (*move)(bool))
{
    rival_move = move;
    if (fork() == 0)
        _exit(run_rival(NULL));
}

/* Whether the rival has made itself felt. A busy host may keep it waiting for a while. */
static bool was_contested(const struct score *score)
{
    return RACE->rival_struck || (score->count[ALLOWED] && score->count[REFUSED]);
}

static bool is_finished(void)
{
    const struct score score = race_score();

    return score.count[FORBIDDEN] ||
           seconds_now() >= RACE->deadline + (was_contested(&score) ? 0 : PATIENCE_SECONDS);
}

struct score run_race(attempt_function *attempt)
{
    pin_to_cpu(0);
    await_step(RIVAL_RUNS);
    if (!RACE->deadline)
        RACE->deadline = race_deadline();
    reach_step(RACE_RUNS);
    while (!is_finished()) {
        for (int i = 0; i < ATTEMPTS_BETWEEN_LOOKS; i++) {
            if (rival_attempt)
                make_move(0);
            make_attempt(0, attempt);
        }
    }
    RACE->over = true;
    const struct score score = race_score();

    assert_int_equal(score.count[FORBIDDEN], 0);
    assert_true(was_contested(&score));
    return score;
}

enum outcome outcome_of(long result, bool forbidden)
{
    if (forbidden)
        return FORBIDDEN;
    return result < 0 ? REFUSED : ALLOWED;
}

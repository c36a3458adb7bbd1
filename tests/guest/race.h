/* A member accesses registers on CPU 0 while a rival on CPU 1 changes what the gate looks at.
 * test_races runs each race once, and test_soak runs them in turn while root disturbs the gate.
 *
 * No forbidden value can go unseen, however briefly it stays. Each register has one writer, who
 * reads it back as root after every call that succeeded, before it makes the next. */
#pragma once

#include "fixture.h"

#include <stdatomic.h>

enum race_step {
    RING_READY = 1,
    TARGET_READY,
    RIVAL_RUNS,
    RACE_RUNS,
};

enum outcome {
    ALLOWED,
    REFUSED,
    FORBIDDEN,
    OUTCOMES
};

struct score {
    uint64_t count[OUTCOMES];
    uint64_t overlapped; /* attempts during which the other side finished a move */
};

/* One for each CPU. */
struct racer {
    struct score score;
    _Atomic uint64_t moves;
} __attribute__((aligned(64)));

struct race_state {
    struct racer racers[2];
    _Atomic double deadline; /* root may set it; otherwise RACE_SECONDS does */
    atomic_bool over;
    atomic_bool rival_struck;
    int ring_fd;
    void *page;
    pid_t page_owner;
};
#define RACE ((struct race_state *)shared)

struct race {
    const char *name;
    void (*body)(void);     /* alice runs it */
    void (*outsider)(void); /* if there is one, root runs it from TARGET_READY on */
    bool needs_cpu_1;       /* it looks at that CPU's registers, which hotplug resets */
};

/* Each list ends with an entry that has no name. */
extern const struct race memory_races[], call_races[];

/* For root. */

#define MAX_RACES 32
size_t list_races(const struct race *races[MAX_RACES]);
int set_up_race(void **state);
pid_t start_race(const struct race *race); /* returns the process to finish() */
struct score race_score(void);             /* of both CPUs */
void add_score(struct score *sum, const struct score *score);

/* For the bodies. */

/* What the rival does, over and over, with `forbidden` false and true in turn. */
extern void (*rival_move)(bool forbidden);
/* One call that writes a register of this CPU. */
typedef enum outcome attempt_function(unsigned cpu);
/* If this is set, both sides make a move and an attempt in turn. */
extern attempt_function *rival_attempt;

int run_rival(void *unused);
void start_rival_thread(void (*move)(bool));
void start_rival_process(void (*move)(bool));
/* Fails if a forbidden value got through, or if the rival never made itself felt. */
struct score run_race(attempt_function *attempt);
enum outcome outcome_of(long result, bool forbidden);

#include "tools/selftest/measuring.h"

#include "cpu/facts.h"
#include "gate/owners.h"
#include "report/obstacles.h"
#include "tools/stat/workload.h"
#include "util/cleanup.h"

#include <math.h>
#include <sched.h>
#include <sys/resource.h>

/* A counter counts every task on its CPU. So the loop runs in pieces far shorter than a time slice,
 * and a piece is thrown away if this thread left the CPU during it. */
#define PIECE_INSTRUCTIONS 500000
#define PIECES 400
#define FEWEST_PIECES 20
#define MOST_TRIES (5 * PIECES)
#define MOST_CPUS_TRIED 3 /* if the loop is interrupted on each */
/* Reading the counter adds a few hundred instructions to a piece, and some CPUs count one more for
 * each interrupt. */
#define TOLERANCE 0.01

#define ENERGY_MICROSECONDS 250000
#define LOWEST_WATTS 0.05
#define HIGHEST_WATTS 2000.0

static void run_piece(void)
{
    uint64_t rounds = PIECE_INSTRUCTIONS / 2;

    asm volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

static long context_switches(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static bool move_to(unsigned cpu)
{
    struct cpuset only = {0};

    cpuset_add(&only, cpu);
    return sched_setaffinity(0, sizeof(only), (const cpu_set_t *)&only) == 0;
}

/* Returns how many pieces ran undisturbed, and adds what was counted during those. */
static unsigned count_pieces(struct session *session, unsigned cpu, uint64_t *counted)
{
    const struct total *total = &session->totals[0];
    unsigned pieces = 0;

    for (unsigned tries = 0; tries < MOST_TRIES && pieces < PIECES; tries++) {
        const double now = boot_seconds();
        const long switches = context_switches();

        session_poll(session, now);
        const uint64_t before = total->count;
        run_piece();
        session_poll(session, now);
        if (sched_getcpu() == (int)cpu && context_switches() == switches) {
            *counted += total->count - before;
            pieces++;
        }
    }
    return pieces;
}

static void count_loop(struct bench *bench, struct step *step, const struct event *event)
{
    struct session session;
    uint64_t counted = 0;

    if (!move_to(step->cpu)) {
        step_end(step, STEP_BLOCKED, "this process may not run on that CPU");
        return;
    }
    if (!bench_open(bench, step, event, &session))
        return;
    AUTO_FREE char *counter = counter_name(session.probes[0].counter.number);
    unsigned pieces = count_pieces(&session, step->cpu, &counted);
    if (!bench_close(bench, step, &session))
        return;
    if (pieces < FEWEST_PIECES) {
        step_end(step, STEP_BLOCKED, "other tasks kept interrupting the loop");
        return;
    }
    step->unit = "instructions";
    step->measured = (double)counted;
    step->expected = (double)pieces * PIECE_INSTRUCTIONS;
    double error = step->measured / step->expected - 1;
    step_end(step, fabs(error) <= TOLERANCE ? STEP_PASSED : STEP_FAILED,
             "%s counted %.0f of %.0f instructions (%+.2f%%)%s", counter, step->measured,
             step->expected, 100 * error,
             session.inert ? "; it ignores what is written to it, as in a virtual machine" : "");
}

static struct step *count_on_any(struct bench *bench, const char *name, const struct event *event,
                                 const struct cpuset *cpus)
{
    struct step *step = step_begin(bench->steps, name, NO_CPU);
    struct step best = {.verdict = STEP_SKIPPED};
    const unsigned borrowed = bench->borrowed;

    /* If no CPU worked, report one where the step was blocked rather than skipped, because that
     * tells the user more. */
    FOR_EACH_CPU (cpu, cpus) {
        if (bench->borrowed - borrowed == MOST_CPUS_TRIED)
            break;
        *step = (struct step){.name = name, .cpu = cpu};
        count_loop(bench, step, event);
        if (best.detail && (step->verdict == STEP_SKIPPED || step->verdict == best.verdict)) {
            free(step->detail);
            continue;
        }
        free(best.detail);
        best = *step;
        if (best.verdict == STEP_PASSED || best.verdict == STEP_FAILED)
            break;
    }
    *step = best;
    return step;
}

void test_counting(struct bench *bench, const struct cpuset *cpus)
{
    struct event event = instructions_event(bench);

    count_on_any(bench, "count", &event, cpus);
    if (!(machine_counters(bench->pmu.machine, cpuset_next(cpus, 0)).fixed & 1))
        return;
    event.source = (struct event_source){.kind = EVENT_PROGRAMMED, .fixed = FIRST_FIXED_COUNTER};
    struct step *step = count_on_any(bench, "count-fixed", &event, cpus);
    /* By default, Linux gives its watchdog a fixed counter, and users can then program no fixed
     * counter. That is normal, so the step counts as skipped. */
    if (step->verdict == STEP_BLOCKED && step->obstacles == OBSTACLE_WATCHDOG)
        step->verdict = STEP_SKIPPED;
}

void test_energy(struct bench *bench, unsigned cpu)
{
    struct step *step = step_begin(bench->steps, "energy", cpu);
    struct event_list list;
    struct session session;

    events_parse("energy-pkg", bench->pmu.amd, &list);
    if (!bench_open(bench, step, &list.events[0], &session))
        return;
    usleep(ENERGY_MICROSECONDS);
    if (!bench_close(bench, step, &session))
        return;
    step->unit = "watts";
    step->measured = session.totals[0].joules / session.seconds;
    if (step->measured >= LOWEST_WATTS && step->measured <= HIGHEST_WATTS)
        step_end(step, STEP_PASSED, "its package draws %.1f W", step->measured);
    else
        step_end(step, STEP_FAILED, "its package seems to draw %.2f W, which no real one does",
                 step->measured);
}

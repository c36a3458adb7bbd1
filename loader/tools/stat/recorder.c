#include "tools/stat/recorder.h"

#include "tools/stat/output.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/number.h"
#include "util/report.h"

#include <math.h>
#include <poll.h>
#include <string.h>

/* Each reading interrupts every counted CPU, so shorter intervals would mostly measure us. */
#define LEAST_MILLISECONDS 10
#define MOST_MILLISECONDS 86400000

int recorder_set_period(struct recorder *recorder, const char *milliseconds)
{
    uint64_t number;

    if (parse_number(milliseconds, MOST_MILLISECONDS, &number) || number < LEAST_MILLISECONDS)
        return failure(BAD_INPUT,
                       "an interval is a whole number of milliseconds from %d to %d; '%s' is not",
                       LEAST_MILLISECONDS, MOST_MILLISECONDS, milliseconds);
    recorder->due = recorder->period = (double)number / 1000;
    return 0;
}

/* A closed standard error leaves the exit status to the command. */
static void fail_to_write(struct recorder *recorder)
{
    if (!recorder->error && recorder->stream != stderr)
        recorder->error = system_failure("cannot write %s", recorder->path ?: "the output");
}

int recorder_open(struct recorder *recorder, const char *path)
{
    if (!path || strcmp(path, "-") == 0) {
        recorder->stream = path || recorder->json ? stdout : stderr;
        return 0;
    }
    recorder->path = path;
    recorder->stream = fopen(path, "we");
    if (!recorder->stream)
        fail_to_write(recorder);
    return recorder->error;
}

/* Flushes each time, so that a reader can follow. */
static void write_text(struct recorder *recorder, const char *text)
{
    if (!recorder->error && (fputs(text, recorder->stream) < 0 || fflush(recorder->stream)))
        fail_to_write(recorder);
}

static void write_interval(struct recorder *recorder, const struct session *session)
{
    struct session part = *session;

    part.seconds -= recorder->earlier_seconds;
    for (size_t i = 0; i < part.total_count; i++) {
        part.totals[i].count -= recorder->earlier[i].count;
        part.totals[i].joules -= recorder->earlier[i].joules;
        for (size_t n = 0; n < part.totals[i].package_count; n++)
            part.totals[i].packages[n].bytes -= recorder->earlier[i].packages[n].bytes;
    }
    memcpy(recorder->earlier, session->totals, sizeof(recorder->earlier));
    recorder->earlier_seconds = session->seconds;

    const struct interval interval = {&part, ++recorder->intervals, session->seconds};
    AUTO_FREE char *text = recorder->json ? json_line(interval_json(&interval, recorder->cpus))
                                          : interval_table(&interval, recorder->cpus);
    write_text(recorder, text);
}

double recorder_wait(const struct recorder *recorder, const struct session *session, double now)
{
    double until_due = recorder->period > 0 ? session->started + recorder->due - now : INFINITY;

    return fmax(0, fmin(until_due, session_interval(session)));
}

static bool would_block(FILE *stream)
{
    return poll(&(struct pollfd){.fd = fileno(stream), .events = POLLOUT}, 1, 0) == 0;
}

void recorder_poll(struct recorder *recorder, struct session *session, double now)
{
    session_poll(session, now);
    if (recorder->period == 0 || session->seconds < recorder->due)
        return;
    /* Intervals end at multiples of the period, so that delays do not add up. */
    recorder->due +=
        recorder->period * (floor((session->seconds - recorder->due) / recorder->period) + 1);
    /* If we waited for a slow reader, we would miss wraps and signals. The interval grows instead.
     */
    if (would_block(recorder->stream))
        return;
    session_find_takeovers(session);
    write_interval(recorder, session);
}

void recorder_finish(struct recorder *recorder, const struct session *session)
{
    if (recorder->period > 0)
        write_interval(recorder, session);
    AUTO_FREE char *text = recorder->json ? json_line(session_json(session, recorder->cpus))
                                          : session_table(session, recorder->cpus);
    write_text(recorder, text);
}

int recorder_close(struct recorder *recorder)
{
    if (recorder->path && fclose(recorder->stream))
        fail_to_write(recorder);
    return recorder->error;
}

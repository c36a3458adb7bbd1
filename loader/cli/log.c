#include "cli/command.h"

#include "report/events/proposal.h"
#include "report/events/sink.h"
#include "report/events/watch.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/report.h"
#include "util/timestamp.h"

#define JOURNAL_CURSOR_PATH RUN_DIRECTORY "/journal"
/* journald drops a service's messages beyond 10,000 in 30 s, whichever user they are about. */
#define JOURNAL_PAUSE_MS 1000
#define JOURNAL_DEPTH 50

/* `since_ns` is a time of the wall clock. */
static int show_news(struct watch *watch, const struct options *options, int64_t since_ns)
{
    AUTO(batch_free) struct batch news = {0};
    int error = watch_read(watch, &news);

    if (error)
        return error;
    const struct legend legend = watch_legend(watch);
    if (since_ns > legend.boot_ns)
        batch_drop_before(&news, (uint64_t)(since_ns - legend.boot_ns));
    if (options->suggest) {
        proposal_print(stdout, watch->machine, &news);
        return 0;
    }
    if (!options->journal)
        return batch_send(&news, &legend, options->json ? sink_json : sink_text);
    error = batch_send(&news, &legend, sink_journal);
    return error ? error : cursor_save(&watch->cursor, JOURNAL_CURSOR_PATH, watch->log_id);
}

static int run_log(const struct options *options)
{
    AUTO(watch_close) struct watch watch = WATCH_DEFAULTS;
    int64_t since_ns = 0;

    if (options->suggest && (options->follow || options->json || options->journal))
        return failure(BAD_INPUT, "--suggest goes with no other option than --user and --since");
    if (options->journal && (options->json || options->user || options->since || !options->follow))
        return failure(BAD_INPUT, "--journal needs --follow, and goes with no other option");
    if (options->user && account_parse(SUBJECT_USER, options->user, &watch.uid))
        return BAD_INPUT;
    if (options->since && parse_timestamp(options->since, time(NULL), &since_ns))
        return failure(BAD_INPUT,
                       "'%.64s' is no time; write it like \"2026-03-01 14:30\", today, -1h or "
                       "\"2 days ago\"",
                       options->since);
    int error = options->follow ? watch_listen(&watch) : watch_open(&watch);
    if (error)
        return error;
    if (options->journal) {
        watch.pause_ms = JOURNAL_PAUSE_MS;
        watch.depth = JOURNAL_DEPTH;
        cursor_load(&watch.cursor, JOURNAL_CURSOR_PATH, watch.log_id);
    }
    do
        error = show_news(&watch, options, since_ns);
    while (!error && options->follow && !(error = watch_sleep(&watch)));
    return error;
}

COMMAND(log_command, .name = "log",
        .summary = "Show refusals, monitor events, and counters that perf took",
        .options = "user since follow json suggest journal ",
        .help = "The kernel keeps each user's last 1,024 refusals and takeovers, and as many "
                "monitor events. Under `audit: writes` it keeps as many allowed writes. "
                "Reading removes nothing. --json prints one object on each line. --follow ends "
                "with status 1 when the gate is unloaded.\n\n"
                "Examples:\n"
                "  msrgate log\n"
                "  msrgate log --since '2 hours ago'\n"
                "  msrgate log --follow --json\n"
                "  msrgate log --suggest --user alice >wanted.yaml",
        .run = run_log);

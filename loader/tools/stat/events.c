#include "tools/stat/events.h"

#include "compile/pmu.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"
#include "util/suggest.h"

#include <string.h>

#define DEFAULT_EVENTS \
    "instructions,cycles,branches,branch-misses,aperf,mperf,energy-pkg,energy-ram"

#define CODE(number) .kind = EVENT_PROGRAMMED, .code = (number)
#define FIXED(index) .fixed = (FIRST_FIXED_COUNTER + (index))
#define CLOCK(address) .kind = EVENT_CLOCK, .msr = (address)
#define ENERGY(address, shared_by) .kind = EVENT_ENERGY, .msr = (address), .scope = (shared_by)
#define TRAFFIC(way)                              \
    {                                             \
        .kind = EVENT_TRAFFIC, .direction = (way) \
    }

/* The names are perf's, where it has one. */
static const struct named_event {
    const char *name;
    struct event_source intel, amd;
} named_events[] = {
    {"cycles", {CODE(0x3c), FIXED(1), .cpuid = 0x1}, {CODE(0x76)}},
    {"instructions", {CODE(0xc0), FIXED(0), .cpuid = 0x2}, {CODE(0xc0)}},
    {"ref-cycles", {CODE(0), FIXED(2)}, {EVENT_ABSENT}},
    {"bus-cycles", {CODE(0x013c), .cpuid = 0x4}, {EVENT_ABSENT}},
    {"cache-references", {CODE(0x4f2e), .cpuid = 0x8}, {CODE(0xff60)}},
    {"cache-misses", {CODE(0x412e), .cpuid = 0x10}, {CODE(0x0964)}},
    {"branches", {CODE(0xc4), .cpuid = 0x20}, {CODE(0xc2)}},
    {"branch-misses", {CODE(0xc5), .cpuid = 0x40}, {CODE(0xc3)}},
    {"aperf", {CLOCK(0xe8)}, {CLOCK(0xe8)}},
    {"mperf", {CLOCK(0xe7)}, {CLOCK(0xe7)}},
    {"energy-pkg", {ENERGY(0x611, SCOPE_DIE)}, {ENERGY(0xc001029b, SCOPE_PACKAGE)}},
    {"energy-cores", {ENERGY(0x639, SCOPE_DIE)}, {ENERGY(0xc001029a, SCOPE_CORE)}},
    {"energy-ram", {ENERGY(0x619, SCOPE_DIE)}, {EVENT_ABSENT}},
    {"energy-gpu", {ENERGY(0x641, SCOPE_DIE)}, {EVENT_ABSENT}},
    {"energy-psys", {ENERGY(0x64d, SCOPE_MACHINE)}, {EVENT_ABSENT}},
    {"memory-read", TRAFFIC(READS), TRAFFIC(READS)},
    {"memory-write", TRAFFIC(WRITES), TRAFFIC(WRITES)},
    {TRAFFIC_EVENT, TRAFFIC(BOTH_WAYS), TRAFFIC(BOTH_WAYS)},
};

static int find_source(const char *name, bool amd, struct event_source *source)
{
    struct suggestion suggestion = {.typo = name};
    AUTO_FREE char *number = xasprintf("0x%s", name + (*name != '\0'));
    uint64_t code;

    for (size_t i = 0; i < COUNT_OF(named_events); i++) {
        if (strcasecmp(name, named_events[i].name) == 0) {
            *source = amd ? named_events[i].amd : named_events[i].intel;
            return 0;
        }
        suggestion_offer(&suggestion, named_events[i].name);
    }
    if (strncasecmp(name, "r", 1) != 0 || parse_number(number, UINT64_MAX, &code)) {
        AUTO_FREE char *hint = suggestion_hint(&suggestion);

        return failure(BAD_INPUT, "no event is named '%s'%s", name, hint);
    }
    if (!code || code & (SELECT_USER | SELECT_KERNEL | SELECT_INTERRUPT | SELECT_ENABLE))
        return failure(BAD_INPUT, "the code of '%s' must not be 0, nor set bits 16, 17, 20 or 22",
                       name);
    *source = (struct event_source){CODE(code)};
    return 0;
}

static int parse_event(char *word, bool amd, struct event *event)
{
    if (strlen(word) > MAX_EVENT_NAME)
        return failure(BAD_INPUT, "an event's name has at most %d letters", MAX_EVENT_NAME);
    const char *name = strsep(&word, ":"), *modes = word ? word : "u";
    int error = find_source(name, amd, &event->source);

    if (error)
        return error;
    bool programmed = event->source.kind == EVENT_PROGRAMMED;
    if (word && !programmed && event->source.kind != EVENT_ABSENT)
        return failure(BAD_INPUT, "%s runs freely, and takes no ':%s'", name, modes);
    if (!*modes || modes[strspn(modes, "uk")])
        return failure(BAD_INPUT, "after '%s:' comes u, k or uk, not '%s'", name, modes);
    event->user = strchr(modes, 'u');
    event->kernel = strchr(modes, 'k');
    snprintf(event->name, sizeof(event->name), programmed ? "%s:%s" : "%s", name, modes);
    return 0;
}

int events_parse(const char *text, bool amd, struct event_list *list)
{
    AUTO_FREE char *copy = xstrdup(text ? text : DEFAULT_EVENTS);
    char *rest = copy;

    for (list->count = 0; rest; list->count++) {
        if (list->count == MAX_EVENTS)
            return failure(BAD_INPUT, "at most %d events can be counted at once", MAX_EVENTS);
        struct event *event = &list->events[list->count];
        int error = parse_event(strsep(&rest, ","), amd, event);

        if (error)
            return error;
        event->optional = !text;
    }
    return 0;
}

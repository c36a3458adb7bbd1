#include "report/obstacles.h"

#include "cpu/describe.h"
#include "gate/owners.h"
#include "util/account.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"
#define ALLOW_WRITES_PATH "/sys/module/msr/parameters/allow_writes"

static const struct {
    enum obstacle obstacle;
    const char *word, *sentence;
} texts[] = {
    {OBSTACLE_OWN_COUNTERS, "own-counters",
     "counters of your own are running; if no tool of yours needs them, `msrgate release` stops "
     "them"},
    {OBSTACLE_OTHER_USER, "other-user",
     "another user is counting on the same CPU, or another job of yours"},
    {OBSTACLE_PERF, "perf", "the kernel's perf is counting on the same CPU; " RESERVE_FIX},
    {OBSTACLE_WATCHDOG, "watchdog", "the NMI watchdog holds a counter; " WATCHDOG_FIX},
    {OBSTACLE_TAKEOVER, "perf-takeover", "perf took or rewrote a counter of yours; " RESERVE_FIX},
    {OBSTACLE_OTHER_USER_UNCORE, "other-user",
     "another user, or another job of yours, owns these counters, which several CPUs share"},
    {OBSTACLE_PERF_UNCORE, "perf", "the kernel's perf has an event open on these uncore counters"},
    {OBSTACLE_RESCTRL, "resctrl", "resctrl is mounted, and has RDT's registers to itself"},
    {OBSTACLE_LOCKDOWN, "lockdown",
     "the kernel is locked down, and lets nobody write a register; see `msrgate doctor`"},
    {OBSTACLE_ALLOW_WRITES, "allow-writes",
     "msr.allow_writes is off, so nobody can write a register; root can write `on` "
     "to " ALLOW_WRITES_PATH},
    {OBSTACLE_LOCKDOWN_OR_ALLOW_WRITES, "lockdown-or-allow-writes",
     "the kernel is locked down, or msr.allow_writes is off; `msrgate doctor` tells root which"},
};

unsigned obstacle_of_state(int counter_state)
{
    if (counter_state < 0)
        return 0;
    if (counter_state & COUNTER_PERFS)
        return counter_state & COUNTER_WATCHDOGS ? OBSTACLE_WATCHDOG : OBSTACLE_PERF;
    if (counter_state & COUNTER_OTHER_USERS)
        return OBSTACLE_OTHER_USER;
    return counter_state & COUNTER_YOURS ? OBSTACLE_OWN_COUNTERS : 0;
}

/* The driver refuses writes for two reasons only: lockdown and msr.allow_writes=off. A user can
 * read only the state of lockdown, so the other is inferred. */
unsigned obstacle_to_writing(void)
{
    AUTO_FREE char *levels = file_first_line(LOCKDOWN_PATH);

    if (!levels)
        return OBSTACLE_LOCKDOWN_OR_ALLOW_WRITES;
    return strstr(levels, "[none]") ? OBSTACLE_ALLOW_WRITES : OBSTACLE_LOCKDOWN;
}

unsigned obstacle_before_writing(void)
{
    AUTO_FREE char *setting = file_first_line(ALLOW_WRITES_PATH);

    if (obstacle_to_writing() == OBSTACLE_LOCKDOWN)
        return OBSTACLE_LOCKDOWN;
    return setting && strcmp(setting, "off") == 0 ? OBSTACLE_ALLOW_WRITES : 0;
}

char *obstacles_describe(unsigned obstacles)
{
    char *text = NULL;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (obstacles & texts[i].obstacle)
            xappend(&text, "; also, ", "%s", texts[i].sentence);
    }
    return text;
}

void obstacles_report(unsigned obstacles)
{
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (obstacles & texts[i].obstacle)
            notice("%s", texts[i].sentence);
    }
}

void json_add_obstacles(struct json_object *object, unsigned obstacles)
{
    struct json_object *words = json_add_array(object, "causes");

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (obstacles & texts[i].obstacle)
            json_object_array_add(words, json_object_new_string(texts[i].word));
    }
}

void json_add_holder(struct json_object *object, const struct verdict *verdict)
{
    bool by_user = verdict->reason == REASON_BUSY;
    bool by_kernel = verdict->reason == REASON_KERNEL_BUSY || verdict->reason == REASON_TAKEN_OVER;
    AUTO_FREE char *counters = by_user || by_kernel ? counter_names(verdict->bits) : NULL;
    AUTO_FREE char *owner = by_user ? account_name(SUBJECT_USER, verdict->owner) : NULL;
    const char *kernel = verdict->by_watchdog ? "watchdog" : "perf";

    json_add_optional(object, "counters", counters);
    json_add_optional(object, "holder", by_user ? "user" : by_kernel ? kernel : NULL);
    json_add_optional(object, "holder_user", owner);
}

char *counter_names(uint64_t counters)
{
    char *text = NULL;

    FOR_EACH_COUNTER (counter, counters) {
        AUTO_FREE char *name = counter_name(counter);

        xappend(&text, ",", "%s", name);
    }
    return text;
}

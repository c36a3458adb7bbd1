/* Puts the differences on one machine into words. */
#include "report/diff/differences.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "report/diff/whole_profiles.h"
#include "report/diff/words.h"
#include "report/inspection.h"
#include "report/monitor_words.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <string.h>

/* " on CPUs 0-3", or "" for all. */
static char *on_cpus(const struct cpuset *cpus)
{
    const struct cpuset all = cpuset_all();

    if (cpuset_equal(cpus, &all))
        return xstrdup("");
    AUTO_FREE char *list = cpuset_format(cpus);

    return xasprintf(" on CPU%s %s", strpbrk(list, ",-") ? "s" : "", list);
}

static char *describe_who(const struct who *who)
{
    AUTO_FREE char *name = who_name(who);

    return describe_within(who->kind, who_noun(who), name, who->cgroup);
}

static char *describe_allowances(const struct allowance_list *list)
{
    char *text = NULL;

    for (size_t i = 0; i < list->count; i++) {
        const struct allowance *allowance = list->items[i];
        AUTO_FREE char *access =
            allowance->rule.cpu_range
                ? xstrdup("write within the range that the CPU reports")
                : describe_access(&(struct plan){.bounds = allowance->bounds}, &allowance->rule);

        xappend(&text, "; ", "%s", access);
    }
    return text;
}

/* Names the bits by which two write masks differ. */
static void add_bits(char **text, const struct machine *machine,
                     const struct register_change *change)
{
    if (change->only[BEFORE].count != 1 || change->only[AFTER].count != 1)
        return;
    FOR_EACH_SIDE (side) {
        const struct plan_rule *own = &change->only[side].items[0]->rule;
        const struct plan_rule *other = &change->only[!side].items[0]->rule;

        if (!other->write || !(own->write & ~other->write))
            continue;
        AUTO_FREE char *bits = describe_bits(machine, change->msr, own->write & ~other->write);

        xappend(text, "\n", "%s %s", side_verb(side), bits);
    }
}

/* What follows the register's name. */
static char *describe_change(const struct machine *machine, const struct register_change *change,
                             const struct cpuset *cpus)
{
    AUTO_FREE char *was = describe_allowances(&change->only[BEFORE]);
    AUTO_FREE char *now = describe_allowances(&change->only[AFTER]);
    char *text = on_cpus(cpus);

    if (was && now)
        xappend(&text, "", ":\nwas %s\nnow %s", was, now);
    else
        xappend(&text, "", ": %s", was ?: now);
    add_bits(&text, machine, change);
    for (size_t i = 0; change->wider[AFTER] && i < change->only[AFTER].count; i++) {
        const struct plan_rule *rule = &change->only[AFTER].items[i]->rule;
        AUTO_FREE char *danger = rule->cpu_range ? NULL : describe_danger(machine, rule);

        if (danger)
            xappend(&text, "\n", "unsafe: %s", danger);
    }
    return text;
}

struct worded_change {
    const char *verb;
    char *rest;
    uint32_t msr;
};

static int by_words(const void *left, const void *right)
{
    const struct worded_change *a = left, *b = right;

    return strcmp(a->verb, b->verb) ?: strcmp(a->rest, b->rest);
}

static int by_words_and_register(const void *left, const void *right)
{
    const struct worded_change *a = left, *b = right;

    return by_words(a, b) ?: ORDER(a->msr, b->msr);
}

/* One remark for registers whose changes read the same. */
static void add_registers(struct summary *summary, const struct machine *machine, const char *who,
                          const struct worded_change *changes, size_t count)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = xopen_memstream(&text, &size);

    fputs(changes->verb, stream);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = register_name(machine, changes[i].msr);

        fputs(i ? ", " : " ", stream);
        if (name)
            fputs(name, stream);
        else
            fprintf(stream, "0x%x", changes[i].msr);
    }
    fputs(changes->rest, stream);
    fclose(stream);
    summary_add(summary, who, text);
}

static void add_other_changes(struct summary *summary, const struct machine *machine,
                              const struct difference *difference,
                              const struct subject_change *subject, const bool *explained)
{
    AUTO_FREE char *who = describe_who(changed_who(subject));
    AUTO_FREE struct worded_change *worded = xcalloc(subject->register_count, sizeof(*worded));
    size_t count = 0;

    for (size_t i = 0; i < subject->register_count; i++) {
        const struct register_change *change = &subject->registers[i];
        const struct cpuset *cpus = &difference->cpusets.sets[change->cpus];

        if (!explained[i])
            worded[count++] = (struct worded_change){
                change_verb(change), describe_change(machine, change, cpus), change->msr};
    }
    qsort(worded, count, sizeof(*worded), by_words_and_register);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_words(&worded[first], &worded[end]) == 0)
            end++;
        add_registers(summary, machine, who, &worded[first], end - first);
    }
    for (size_t i = 0; i < count; i++)
        free(worded[i].rest);
}

/* Adds "gains WHAT on CPUs 0-3", unless there are no CPUs. */
static void add_on_cpus(struct summary *summary, const char *who, enum side side, const char *what,
                        const struct cpuset *cpus)
{
    if (cpuset_is_empty(cpus))
        return;
    AUTO_FREE char *where = on_cpus(cpus);
    AUTO_FREE char *text = xasprintf("%s %s%s", side_verb(side), what, where);

    summary_add(summary, who, text);
}

static void add_subject(struct summary *summary, const struct machine *machine,
                        const struct difference *difference, const struct subject_change *subject)
{
    static const char *const parts[SIDES] = {"part of ", "the rest of "};
    AUTO_FREE char *who = describe_who(changed_who(subject));
    AUTO_FREE bool *explained = xcalloc(subject->register_count, sizeof(*explained));
    size_t count;
    AUTO_FREE struct profile_change *profiles =
        find_profile_changes(machine, difference, subject, explained, &count);

    for (const struct profile_change *profile = profiles; count--; profile++) {
        AUTO_FREE char *name = printable(profile->name);
        AUTO_FREE char *what =
            xasprintf("%sprofile %s", profile->whole ? "" : parts[profile->side], name);

        add_on_cpus(summary, who, profile->side, what, &profile->cpus);
    }
    add_other_changes(summary, machine, difference, subject, explained);
    FOR_EACH_SIDE (side)
        add_on_cpus(summary, who, side, "opening the device (with no register)",
                    &difference->cpusets.sets[subject->only_opens[side]]);
}

static void add_monitor(struct summary *summary, const struct difference *difference,
                        const struct monitor_change *change)
{
    const struct monitor_meaning *const *sides = change->sides;
    AUTO_FREE char *text =
        xasprintf("%s monitor %s", monitor_verb(change), (sides[AFTER] ?: sides[BEFORE])->name);

    FOR_EACH_SIDE (side) {
        if (!sides[side])
            continue;
        AUTO_FREE char *words = describe_monitor(difference->sides[side].plan, sides[side]->source);

        xappend(&text, "\n", "%s %s", side == BEFORE ? "was" : "now", words);
    }
    summary_add(summary, "", text);
}

static void add_settings(struct summary *summary, const struct difference *difference)
{
    for (size_t i = 0; i < SETTINGS; i++) {
        const struct setting_words *words = &setting_words[i];
        const bool now = difference->sides[AFTER].settings[i];

        if (now == difference->sides[BEFORE].settings[i])
            continue;
        AUTO_FREE char *text = xasprintf("changes %s from %s to %s", words->key,
                                         words->values[!now], words->values[now]);

        summary_add(summary, "", text);
    }
    FOR_EACH_SIDE (side) {
        if (cpuset_is_empty(&difference->only_reserved[side]))
            continue;
        AUTO_FREE char *where = on_cpus(&difference->only_reserved[side]);
        AUTO_FREE char *text = xasprintf("%s the reservation against perf%s",
                                         side == BEFORE ? "removes" : "adds", where);

        summary_add(summary, "", text);
    }
}

void summarize_difference(struct summary *summary, const struct machine *machine,
                          const struct difference *difference)
{
    const struct cpuset all = cpuset_all();

    for (size_t i = 0; i < difference->subject_count; i++)
        add_subject(summary, machine, difference, &difference->subjects[i]);
    for (size_t i = 0; i < difference->exempt_count; i++) {
        AUTO_FREE char *who = describe_who(difference->exempt[i].who);

        add_on_cpus(summary, who, difference->exempt[i].side, "exemption from the policy", &all);
    }
    for (size_t i = 0; i < difference->monitor_count; i++)
        add_monitor(summary, difference, &difference->monitors[i]);
    add_settings(summary, difference);
}

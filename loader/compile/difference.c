#include "compile/difference.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <string.h>

/* Walks two sorted arrays together. */
struct pairing {
    const void *next[SIDES];
    size_t left[SIDES];
    size_t size;
    int (*order)(const void *, const void *);
    const void *pair[SIDES]; /* two equal elements, or one and NULL */
};

#define PAIRING(before, after, array, count, order)                           \
    (struct pairing)                                                          \
    {                                                                         \
        {(before)->array, (after)->array}, {(before)->count, (after)->count}, \
            sizeof(*(before)->array), order,                                  \
        {                                                                     \
            NULL, NULL                                                        \
        }                                                                     \
    }

static bool next_pair(struct pairing *walk)
{
    if (!walk->left[BEFORE] && !walk->left[AFTER])
        return false;
    int order = walk->left[BEFORE] && walk->left[AFTER]
                    ? walk->order(walk->next[BEFORE], walk->next[AFTER])
                    : ORDER(walk->left[AFTER], walk->left[BEFORE]);

    FOR_EACH_SIDE (side) {
        bool taken = side == BEFORE ? order <= 0 : order >= 0;

        walk->pair[side] = taken ? walk->next[side] : NULL;
        if (taken) {
            walk->next[side] = (const char *)walk->next[side] + walk->size;
            walk->left[side]--;
        }
    }
    return true;
}

static const struct cpuset no_cpus;

/* One allowance of a subject, and where each side has it. */
struct compared {
    const struct allowance *allowance[SIDES]; /* NULL on a side that has it nowhere */
    const struct cpuset *cpus[SIDES];
    uint32_t msr;
};

static bool is_covered(const struct allowance *allowance, const struct compared *rules,
                       size_t count, enum side by, unsigned cpu)
{
    for (size_t i = 0; i < count; i++) {
        if (cpuset_has(rules[i].cpus[by], cpu) &&
            allowance_covers(rules[i].allowance[by], allowance))
            return true;
    }
    return false;
}

/* Returns the change on the first of these CPUs, and narrows them to those that are like it. */
static struct register_change change_on_first(const struct compared *rules, size_t count,
                                              struct cpuset *cpus)
{
    const unsigned cpu = cpuset_next(cpus, 0);
    struct register_change change = {.msr = rules->msr};

    for (const struct compared *rule = rules; rule < rules + count; rule++) {
        FOR_EACH_SIDE (side) {
            bool here = cpuset_has(rule->cpus[side], cpu);

            *cpus = (here ? cpuset_intersection : cpuset_difference)(cpus, rule->cpus[side]);
            if (!here || cpuset_has(rule->cpus[!side], cpu))
                continue;
            *APPEND(change.only[side].items, change.only[side].count) = rule->allowance[side];
            if (!change.wider[side])
                change.wider[side] = !is_covered(rule->allowance[side], rules, count, !side, cpu);
        }
    }
    return change;
}

static void compare_register(struct difference *difference, struct subject_change *subject,
                             const struct compared *rules, size_t count)
{
    struct cpuset changed = {0};

    for (const struct compared *rule = rules; rule < rules + count; rule++) {
        if (cpuset_equal(rule->cpus[BEFORE], rule->cpus[AFTER]))
            continue;
        FOR_EACH_SIDE (side) {
            const struct cpuset only = cpuset_difference(rule->cpus[side], rule->cpus[!side]);

            changed = cpuset_union(&changed, &only);
        }
    }
    while (!cpuset_is_empty(&changed)) {
        struct cpuset alike = changed;
        struct register_change change = change_on_first(rules, count, &alike);

        change.cpus = cpuset_store(&difference->cpusets, &alike);
        *APPEND(subject->registers, subject->register_count) = change;
        changed = cpuset_difference(&changed, &alike);
    }
}

static int permit_order(const void *left, const void *right)
{
    const struct permit *a = left, *b = right;

    return allowance_order(a->allowance, b->allowance);
}

static void compare_permits(struct difference *difference, struct subject_change *change)
{
    static const struct subject nobody;
    struct pairing walk = PAIRING(change->sides[BEFORE] ?: &nobody, change->sides[AFTER] ?: &nobody,
                                  permits, permit_count, permit_order);
    AUTO_FREE struct compared *rules =
        xcalloc(walk.left[BEFORE] + walk.left[AFTER], sizeof(*rules));
    size_t count = 0;

    for (; next_pair(&walk); count++) {
        FOR_EACH_SIDE (side) {
            const struct permit *permit = walk.pair[side];

            rules[count].cpus[side] = &no_cpus;
            if (!permit)
                continue;
            rules[count].cpus[side] = &difference->sides[side].cpusets.sets[permit->cpus];
            rules[count].allowance[side] = permit->allowance;
            rules[count].msr = permit->allowance->rule.msr;
        }
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rules[end].msr == rules[first].msr)
            end++;
        compare_register(difference, change, &rules[first], end - first);
    }
}

static struct cpuset only_opens(const struct difference *difference,
                                const struct subject_change *change, enum side side)
{
    const struct subject *subject = change->sides[side], *other = change->sides[!side];
    const struct cpuset *sets = difference->sides[side].cpusets.sets;

    if (!subject)
        return no_cpus;
    struct cpuset cpus =
        cpuset_difference(&sets[subject->opens],
                          other ? &difference->sides[!side].cpusets.sets[other->opens] : &no_cpus);

    for (size_t i = 0; i < subject->permit_count && !cpuset_is_empty(&cpus); i++)
        cpus = cpuset_difference(&cpus, &sets[subject->permits[i].cpus]);
    return cpus;
}

static void compare_subjects(struct difference *difference)
{
    const struct meaning *sides = difference->sides;
    struct pairing walk =
        PAIRING(&sides[BEFORE], &sides[AFTER], subjects, subject_count, who_order);

    while (next_pair(&walk)) {
        struct subject_change change = {.sides = {walk.pair[BEFORE], walk.pair[AFTER]}};
        bool opens_differ = false;

        compare_permits(difference, &change);
        FOR_EACH_SIDE (side) {
            const struct cpuset cpus = only_opens(difference, &change, side);

            change.only_opens[side] = cpuset_store(&difference->cpusets, &cpus);
            opens_differ |= !cpuset_is_empty(&cpus);
        }
        if (change.register_count || opens_differ)
            *APPEND(difference->subjects, difference->subject_count) = change;
    }
}

static void compare_exempt(struct difference *difference)
{
    const struct meaning *sides = difference->sides;
    struct pairing walk = PAIRING(&sides[BEFORE], &sides[AFTER], exempt, exempt_count, who_order);

    while (next_pair(&walk)) {
        FOR_EACH_SIDE (side) {
            if (!walk.pair[!side])
                *APPEND(difference->exempt, difference->exempt_count) =
                    (struct exempt_change){walk.pair[side], side};
        }
    }
}

static void compare_monitors(struct difference *difference)
{
    const struct meaning *sides = difference->sides;
    struct pairing walk =
        PAIRING(&sides[BEFORE], &sides[AFTER], monitors, monitor_count, monitor_order);

    while (next_pair(&walk)) {
        const struct monitor_meaning *a = walk.pair[BEFORE], *b = walk.pair[AFTER];

        if (!a || !b || strcmp(a->after, b->after) != 0 || who_order(&a->user, &b->user) ||
            memcmp(&a->unit, &b->unit, sizeof(a->unit)) != 0)
            *APPEND(difference->monitors, difference->monitor_count) =
                (struct monitor_change){{a, b}};
    }
}

struct difference difference_of(const struct plan *before, const struct plan *after,
                                enum account_key key, enum cpu_ranges ranges)
{
    struct difference difference = {
        .sides = {meaning_of(before, key, ranges), meaning_of(after, key, ranges)}};

    compare_subjects(&difference);
    compare_exempt(&difference);
    compare_monitors(&difference);
    FOR_EACH_SIDE (side)
        difference.only_reserved[side] =
            cpuset_difference(&difference.sides[side].reserved, &difference.sides[!side].reserved);
    return difference;
}

void difference_free(struct difference *difference)
{
    for (size_t i = 0; i < difference->subject_count; i++) {
        const struct subject_change *subject = &difference->subjects[i];

        for (size_t r = 0; r < subject->register_count; r++) {
            FOR_EACH_SIDE (side)
                free(subject->registers[r].only[side].items);
        }
        free(subject->registers);
    }
    FOR_EACH_SIDE (side)
        meaning_free(&difference->sides[side]);
    free(difference->subjects);
    free(difference->exempt);
    free(difference->monitors);
    free(difference->cpusets.sets);
    *difference = (struct difference){0};
}

bool difference_is_empty(const struct difference *difference)
{
    const struct meaning *before = &difference->sides[BEFORE], *after = &difference->sides[AFTER];

    return !difference->subject_count && !difference->exempt_count && !difference->monitor_count &&
           cpuset_equal(&before->reserved, &after->reserved) &&
           memcmp(before->settings, after->settings, sizeof(before->settings)) == 0;
}

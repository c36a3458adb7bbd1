#include "report/diff/whole_profiles.h"

#include "compile/lint.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>
#include <sys/param.h>

/* Up to this many registers are easier to read by name than as "part of a profile". */
#define FEW_REGISTERS 3

/* What one side gives a subject through a profile. */
struct extent {
    struct cpuset cpus;
    size_t registers;
};

static struct extent extent_of(const struct plan *plan, const struct subject *subject,
                               const char *profile)
{
    struct extent extent = {0};

    for (size_t b = 0; subject && b < subject->binding_count; b++) {
        const struct plan_ruleset *ruleset = &plan->rulesets[subject->bindings[b]->ruleset];
        size_t registers = 0;

        for (size_t i = 0; i < ruleset->rule_count; i++)
            registers +=
                strcmp(rule_profile(plan, &plan->rules[ruleset->first_rule + i]), profile) == 0;
        if (registers)
            extent.cpus = cpuset_union(&extent.cpus, &subject->bindings[b]->cpus);
        extent.registers = MAX(extent.registers, registers);
    }
    return extent;
}

/* The profile whose one rule makes this side wider, or "". A bound that moves and a dangerous rule
 * are what a reviewer looks for, so no profile stands for those. */
static const char *cause_of(const struct machine *machine, const struct plan *plan,
                            const struct register_change *change, enum side side)
{
    if (!change->wider[side] || change->wider[!side] || change->only[side].count != 1)
        return "";
    for (size_t i = 0; i < change->only[!side].count; i++) {
        if (change->only[!side].items[i]->rule.bound_count)
            return "";
    }
    const struct plan_rule *rule = &change->only[side].items[0]->rule;
    AUTO_FREE char *danger = side == AFTER && rule->line ? describe_danger(machine, rule) : NULL;

    return danger ? "" : rule_profile(plan, rule);
}

struct search {
    const struct difference *difference;
    const struct subject_change *subject;
    const char **causes; /* for each register change; "" once it has been looked at */
    bool *explained;
};

/* Looks at all changes that have the same cause as the one at `first`. */
static bool examine_profile(const struct search *search, size_t first, struct profile_change *found)
{
    const struct subject_change *subject = search->subject;
    AUTO_FREE size_t *members = NULL;
    struct extent extents[SIDES];
    size_t count = 0, registers = 0;

    FOR_EACH_SIDE (side)
        extents[side] =
            extent_of(search->difference->sides[side].plan, subject->sides[side], found->name);
    for (size_t i = first; i < subject->register_count; i++) {
        const struct register_change *change = &subject->registers[i];
        const struct cpuset *cpus = &search->difference->cpusets.sets[change->cpus];

        if (strcmp(search->causes[i], found->name) != 0)
            continue;
        search->causes[i] = "";
        /* Where both sides have the profile, it is its definition that changed. */
        const struct cpuset on_both = cpuset_intersection(cpus, &extents[!found->side].cpus);

        if (!cpuset_is_empty(&on_both))
            continue;
        registers += !count || subject->registers[members[count - 1]].msr != change->msr;
        *APPEND(members, count) = i;
        found->cpus = cpuset_union(&found->cpus, cpus);
    }
    found->whole = 2 * registers > extents[found->side].registers;
    if (registers <= (found->whole ? 1 : FEW_REGISTERS))
        return false;
    for (size_t i = 0; i < count; i++)
        search->explained[members[i]] = true;
    return true;
}

struct profile_change *find_profile_changes(const struct machine *machine,
                                            const struct difference *difference,
                                            const struct subject_change *subject, bool *explained,
                                            size_t *count)
{
    AUTO_FREE const char **causes = xcalloc(subject->register_count, sizeof(char *));
    const struct search search = {difference, subject, causes, explained};
    struct profile_change *changes = NULL;

    *count = 0;
    FOR_EACH_SIDE (side) {
        for (size_t i = 0; i < subject->register_count; i++)
            causes[i] =
                cause_of(machine, difference->sides[side].plan, &subject->registers[i], side);
        for (size_t i = 0; i < subject->register_count; i++) {
            if (!*causes[i])
                continue;
            struct profile_change found = {.name = causes[i], .side = side};

            if (examine_profile(&search, i, &found))
                *APPEND(changes, *count) = found;
        }
    }
    return changes;
}

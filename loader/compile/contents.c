#include "compile/contents.h"

#include "compile/profiles.h"
#include "util/memory.h"

#include <stdlib.h>

void contents_free(struct contents *contents)
{
    rule_list_free(&contents->own);
    free(contents->built_in);
}

static void add_built_in(struct contents *contents, const struct profile *profile,
                         struct place place)
{
    for (size_t i = 0; i < contents->built_in_count; i++) {
        if (contents->built_in[i].profile == profile)
            return;
    }
    *APPEND(contents->built_in, contents->built_in_count) = (struct used_profile){profile, place};
}

static void copy_rules(struct plan_draft *draft, const struct plan_profile *profile,
                       struct rule_list *list)
{
    const struct plan *plan = &draft->plan;

    for (size_t i = 0; i < profile->rule_count; i++) {
        struct plan_rule rule = plan->profile_rules[profile->first_rule + i];

        if (rule.bound_count)
            rule.first_bound =
                plan_add_bounds(draft, &plan->profile_bounds[rule.first_bound], rule.bound_count);
        *APPEND(list->rules, list->count) = rule;
    }
}

/* Returns the first profile that cannot be used, or NULL. */
static const struct plan_profile *add_site_profile(struct plan_draft *draft,
                                                   struct contents *contents, size_t index,
                                                   struct place place)
{
    const struct plan *plan = &draft->plan;
    const struct plan_profile *profile = &plan->profiles[index];
    const struct plan_profile *faulty = profile->faulty ? profile : NULL;

    if (contents->taken[index])
        return NULL;
    contents->taken[index] = true;
    copy_rules(draft, profile, &contents->own);
    for (size_t i = 0; i < profile->part_count && !faulty; i++) {
        const struct plan_profile_part *part = &plan->profile_parts[profile->first_part + i];
        const struct profile *built_in =
            part->site ? NULL : built_in_profile(plan->text + part->name);

        if (built_in)
            add_built_in(contents, built_in, place);
        else
            faulty =
                part->site ? add_site_profile(draft, contents, part->site - 1, place) : profile;
    }
    return faulty;
}

int contents_add_profile(struct resolver *resolver, struct contents *contents, const char *name,
                         struct place place)
{
    const struct plan *plan = &resolver->plan->plan;
    const struct plan_profile *site = plan_find_profile(plan, name);

    if (!site) {
        const struct profile *profile = built_in_profile(name);

        if (!profile)
            return report_unknown_profile(plan, name, place);
        add_built_in(contents, profile, place);
        return 0;
    }
    const struct plan_profile *faulty =
        add_site_profile(resolver->plan, contents, (size_t)(site - plan->profiles), place);

    /* If the grant is from a file, the profile's own errors have been reported. */
    if (faulty && !place.file)
        notice("profile %s (%s:%u) has errors on this CPU (%s); `msrgate check --policy %s "
               "--group 0 --profile %s` lists them",
               plan->text + faulty->mention.name, plan->text + faulty->mention.file,
               faulty->mention.line, resolver->machine->id, plan->source, name);
    return faulty ? BAD_INPUT : 0;
}

void contents_report_gaps(struct resolver *resolver, const struct contents *contents)
{
    for (size_t i = 0; i < contents->built_in_count; i++) {
        const struct used_profile *used = &contents->built_in[i];

        report_gaps(resolver->machine, expand_profile(resolver, used->profile), &contents->own,
                    used->place);
    }
}

/* Whether one profile's rule allows all that another's does. */
static bool covers(const struct plan_rule *wide, const struct plan_rule *narrow)
{
    return wide->msr == narrow->msr && wide->cpu_range >= narrow->cpu_range &&
           (!narrow->writable ||
            (wide->writable && wide->keep == narrow->keep && !wide->bound_count &&
             !(narrow->write & ~wide->write) && !(wide->must_set & ~narrow->must_set)));
}

/* A second rule for a register costs a second lookup in the kernel, so a rule that another covers
 * is dropped. */
static void add_profile_rule(struct rule_list *list, const struct plan_rule *rule)
{
    for (size_t i = 0; i < list->count; i++) {
        if (covers(&list->rules[i], rule))
            return;
        if (covers(rule, &list->rules[i])) {
            list->rules[i] = *rule;
            return;
        }
    }
    *APPEND(list->rules, list->count) = *rule;
}

struct rule_list contents_rules(struct resolver *resolver, const struct contents *contents,
                                size_t kind)
{
    struct rule_list list = {0};

    for (size_t i = 0; i < contents->built_in_count; i++) {
        const struct profile *profile = contents->built_in[i].profile;
        const struct rule_list *rules = &expand_profile(resolver, profile)->lists[kind];

        for (size_t j = 0; j < rules->count; j++) {
            if (!profile->replaceable || !rule_list_has(&contents->own, rules->rules[j].msr))
                add_profile_rule(&list, &rules->rules[j]);
        }
    }
    for (size_t i = 0; i < contents->own.count; i++)
        *APPEND(list.rules, list.count) = contents->own.rules[i];
    return list;
}

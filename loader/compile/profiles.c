#include "compile/profiles.h"

#include "compile/classify.h"
#include "compile/limits.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"
#include "util/suggest.h"

#include <string.h>

const struct profile *built_in_profile(const char *name)
{
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->profile_count; i++) {
        const struct profile *profile = &catalog->profiles[i];

        if (!profile->internal && strcasecmp(profile->name, name) == 0)
            return profile;
    }
    return NULL;
}

int report_unknown_profile(const struct plan *plan, const char *name, struct place place)
{
    const struct catalog *catalog = catalog_get();
    struct suggestion suggestion = {.typo = name};

    for (size_t i = 0; i < catalog->profile_count; i++) {
        if (!catalog->profiles[i].internal)
            suggestion_offer(&suggestion, catalog->profiles[i].name);
    }
    for (size_t i = 0; i < plan->profile_count; i++)
        suggestion_offer(&suggestion, plan->text + plan->profiles[i].mention.name);
    AUTO_FREE char *hint = suggestion_hint(&suggestion);

    return error_at(place.file, place.line, "unknown profile '%.64s'%s", name, hint);
}

int check_profile_names(const struct plan *plan, const struct policy_name *names, size_t count)
{
    int status = 0;

    for (size_t i = 0; i < count; i++) {
        const struct policy_name *name = &names[i];

        if (!plan_find_profile(plan, name->name) && !built_in_profile(name->name))
            status =
                report_unknown_profile(plan, name->name, (struct place){name->file, name->line});
    }
    return status;
}

/* Returns false unless every core of this kind of CPU has the register. */
static bool shared_mask(const struct cpu_kind *kind, const struct profile_entry *entry,
                        const struct known_register *reg, uint64_t *shared)
{
    *shared = UINT64_MAX;
    for (size_t i = 0; i < kind->core_count; i++) {
        uint64_t mask = 0;

        if (!core_has_register(&kind->cores[i], reg) ||
            (reg->type->only_with & ~kind->cores[i].features))
            return false;
        for (size_t field = 0; field < reg->type->field_count; field++) {
            if (entry->fields >> field & 1)
                mask |= core_field_mask(&kind->cores[i], reg, &reg->type->fields[field]);
        }
        *shared &= mask;
    }
    return true;
}

static int add_bounds(const struct resolver *resolver, const struct cpu_kind *kind,
                      const struct profile_entry *entry, struct plan_rule *rule)
{
    struct bound bounds[MAX_BOUNDS];

    for (size_t i = 0; i < entry->bound_count; i++) {
        int status = reported_bound(resolver, &kind->cpus, &entry->bounds[i], &bounds[i]);

        /* An export keeps the bound, because a rule without it would be exported as a plain
         * mask. */
        if (status == KNOWN_AT_LOAD && resolver->purpose == RESOLVE_TO_EXPORT)
            continue;
        if (status)
            return status;
    }
    rule->first_bound = plan_add_bounds(resolver->plan, bounds, entry->bound_count);
    rule->bound_count = (uint8_t)entry->bound_count;
    return 0;
}

/* Leaves the rule read-only if it needs a range that the CPU does not report. */
static void allow_writing(const struct resolver *resolver, const struct cpu_kind *kind,
                          const struct profile_entry *entry, uint64_t mask, struct plan_rule *rule,
                          struct gaps *gaps)
{
    int status = add_bounds(resolver, kind, entry, rule);

    rule->cpu_range = entry->bound_count != 0;
    if (status == KNOWN_AT_LOAD) {
        gaps->range_unknown = true;
    } else if (status) {
        gaps->range_absent = true;
        return;
    }
    rule->writable = true;
    rule->write = mask;
    rule->keep = entry->keep;
}

static void expand_entry(const struct resolver *resolver, const struct cpu_kind *kind,
                         const struct profile_entry *entry, uint32_t origin, struct rule_list *list,
                         struct gaps *gaps)
{
    const struct register_type *type = entry->type;
    const int members = machine_members(resolver->machine, type);

    for (unsigned at = 0, index = type->first_index; at < type->count; at++, index++) {
        struct known_register reg = {machine_member_address(resolver->machine, type, index), index,
                                     type, NULL};
        struct plan_rule rule = {.msr = reg.msr,
                                 .origin = origin,
                                 .if_present = type->counted != 0,
                                 .in_table = type->in_table};
        uint64_t mask = 0;

        if (!includes_member(type->only, index) || !shared_mask(kind, entry, &reg, &mask))
            continue;
        gaps->boxes_unknown = members < 0;
        if ((int)index >= members && (members >= 0 || resolver->purpose == RESOLVE_TO_ENFORCE)) {
            gaps->boxes_absent = members <= 0;
            break;
        }
        if (type->in_table && !reg.msr) {
            gaps->boxes_absent |= members >= 0 && index == 0 && !type->index_in_box;
            continue;
        }
        /* If the CPU has none of the entry's fields, the rule stays read-only. With an empty mask
         * it would allow writing zero. */
        if (entry->writable && (mask || !entry->fields))
            allow_writing(resolver, kind, entry, mask, &rule, gaps);
        classify_rule(resolver->machine, &rule);
        rule.must_set = entry->must_set;
        *APPEND(list->rules, list->count) = rule;
        /* Zero, which stops the counter, needs a rule of its own then. */
        rule.write = rule.must_set = 0;
        if (entry->must_set)
            *APPEND(list->rules, list->count) = rule;
    }
}

const struct expansion *expand_profile(struct resolver *resolver, const struct profile *profile)
{
    const struct machine *machine = resolver->machine;
    struct expansion *expansion = &resolver->expansions[profile - catalog_get()->profiles];

    if (expansion->profile)
        return expansion;
    AUTO_FREE char *text = xasprintf("profile %s", profile->name);
    uint32_t origin = plan_add_text(resolver->plan, text);

    expansion->profile = profile;
    expansion->lists = xcalloc(machine->kind_count, sizeof(*expansion->lists));
    expansion->gaps = xcalloc(profile->entry_count, sizeof(*expansion->gaps));
    for (size_t i = 0; i < profile->entry_count; i++) {
        for (size_t kind = 0; kind < machine->kind_count; kind++)
            expand_entry(resolver, &machine->kinds[kind], &profile->entries[i], origin,
                         &expansion->lists[kind], &expansion->gaps[i]);
    }
    return expansion;
}

void expansion_free(const struct machine *machine, struct expansion *expansion)
{
    for (size_t kind = 0; expansion->lists && kind < machine->kind_count; kind++)
        rule_list_free(&expansion->lists[kind]);
    free(expansion->lists);
    free(expansion->gaps);
}

static void report_boxes(const struct expansion *expansion, struct place place)
{
    const struct profile *profile = expansion->profile;
    const struct register_type *absent = NULL;
    bool unknown = false, unplaced = false;

    for (size_t i = 0; i < profile->entry_count; i++) {
        const struct register_type *type = profile->entries[i].type;

        if (expansion->gaps[i].boxes_absent)
            absent = absent ?: type;
        unknown |= expansion->gaps[i].boxes_unknown;
        unplaced |= expansion->gaps[i].boxes_unknown && type->in_table;
    }
    if (absent)
        warning_at(place.file, place.line,
                   "profile %s lacks some kind of box, that of %s: the CPU reports none, as in a "
                   "virtual machine",
                   profile->name, absent->name);
    else if (unknown)
        caveat_at(place.file, place.line,
                  "profile %s is shown with the most boxes that this model can have%s; loading "
                  "reads their number from the CPU",
                  profile->name,
                  unplaced ? ", but for those that only its discovery table locates" : "");
}

void report_gaps(const struct machine *machine, const struct expansion *expansion,
                 const struct rule_list *own, struct place place)
{
    const struct profile *profile = expansion->profile;
    size_t total = 0;

    for (size_t kind = 0; kind < machine->kind_count; kind++)
        total += expansion->lists[kind].count;
    if (!total)
        warning_at(place.file, place.line, "profile %s has nothing for this CPU (%s)",
                   profile->name, machine->id);
    report_boxes(expansion, place);
    for (size_t i = 0; i < profile->entry_count; i++) {
        const struct register_type *type = profile->entries[i].type;

        if (profile->replaceable && rule_list_has(own, type->msr))
            continue;
        if (expansion->gaps[i].range_absent)
            warning_at(
                place.file, place.line,
                "profile %s leaves %s read-only: the CPU reports no range for it; a rule with "
                "'bounds' in the same grant makes it writable",
                profile->name, type->name);
        else if (expansion->gaps[i].range_unknown)
            caveat_at(
                place.file, place.line,
                "profile %s: %s is shown without its bounds, which loading reads from the CPU",
                profile->name, type->name);
    }
}

#include "report/access.h"

#include "cpu/describe.h"
#include "report/obstacles.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

/* A grant with more rules of its own than this gets one line for all of them. */
#define MAX_RULES_LISTED 8

/* The rules that one grant gives the caller on some online CPUs. */
struct section {
    struct plan_binding binding; /* the first, with only those CPUs */
    struct sorted_rules list;
    size_t end; /* of its bindings */
};

/* Moves on to the caller's next section. Start with a zeroed one, and go on until this is false. */
static bool next_section(const struct caller *caller, struct section *section)
{
    const struct plan *plan = &caller->in_force.plan;

    while (caller->confined && section->end < plan->binding_count) {
        const size_t first = section->end;
        struct plan_binding *binding = &section->binding;

        sorted_rules_free(&section->list);
        *section = (struct section){plan->bindings[first], .end = end_of_section(plan, first)};
        binding->cpus = cpuset_intersection(&binding->cpus, &caller->online);
        if (cpuset_count(&binding->cpus) &&
            binding_applies(plan, binding, &caller->who, cpuset_next(&binding->cpus, 0)))
            section->list = rules_of_bindings(plan, first, section->end);
        if (section->list.count)
            return true;
    }
    return false;
}

static void section_free(struct section *section)
{
    sorted_rules_free(&section->list);
}

/* The CPUs of --read-cpus are not. */
static bool is_reserved(const struct plan *plan, const struct section *section)
{
    const struct plan_grant *grant = grant_of(plan, &section->binding);

    return grant->reserve && cpuset_has(&grant->cpus, cpuset_next(&section->binding.cpus, 0));
}

/* MAX_CPUS if the caller has no grant. */
static unsigned first_granted_cpu(const struct caller *caller)
{
    AUTO(section_free) struct section section = {0};

    return next_section(caller, &section) ? cpuset_next(&section.binding.cpus, 0) : MAX_CPUS;
}

static bool has_grant(const struct caller *caller)
{
    return first_granted_cpu(caller) < MAX_CPUS;
}

bool has_access(const struct caller *caller)
{
    return !caller->confined || (has_grant(caller) && !caller->locked_out && !caller->open_error);
}

static const char *standing_word(const struct caller *caller)
{
    if (caller->confined)
        return "confined";
    return caller->who.uid ? "exempt" : "root";
}

static char *describe_standing(const struct caller *caller)
{
    AUTO_FREE char *user = account_name(SUBJECT_USER, caller->who.uid);

    if (!caller->confined)
        return xasprintf("%s is %s, and may use every register.", user,
                         caller->who.uid ? "exempt in this process" : "not confined");
    if (caller->locked_out)
        return xasprintf("%s is locked out by a monitor, and is refused everything until root runs "
                         "`msrgate unlock %s`.",
                         user, user);
    if (!has_grant(caller))
        return xasprintf("%s has no grant%s. `msrgate doctor` says how to get one.", user,
                         plan_names_cgroups(&caller->in_force.plan) ? " in this control group"
                                                                    : "");
    if (!caller->open_error)
        return xasprintf("%s may use these registers now.", user);
    AUTO_FREE char *why = describe_open_error(first_granted_cpu(caller), caller->open_error);

    return xasprintf("%s has grants, but %s.", user, why);
}

/* Grants for whoever is in a control group concern only a caller who has nothing else. */
static void note_other_cgroups(const struct caller *caller, struct json_object *notes)
{
    const struct plan *plan = &caller->in_force.plan;
    const bool has_nothing = !has_grant(caller);

    for (size_t i = 0; caller->confined && i < plan->grant_count; i++) {
        const struct plan_grant *grant = &plan->grants[i];

        if (!grant_is_elsewhere(grant, &caller->who) ||
            (grant->kind == SUBJECT_CGROUP && !has_nothing))
            continue;
        AUTO_FREE char *note = describe_other_cgroup(plan, grant, &caller->who);

        json_object_array_add(notes, json_object_new_string(note));
    }
}

/* What else bears on the caller's access, as an array of phrases. */
static struct json_object *notes_for(const struct caller *caller)
{
    AUTO_FREE char *no_writes = obstacles_describe(obstacle_before_writing());
    const bool privileged =
        caller->who.uid == 0 || plan_exempts(&caller->in_force.plan, caller->who.uid);
    const char *const phrases[] = {
        caller->confined && privileged ? "this process is confined, because it lacks CAP_SYS_RAWIO"
                                       : NULL,
        caller->confined && !caller->gate_answers ? OLD_GATE_NOTE : NULL,
        no_writes,
    };
    struct json_object *notes = json_object_new_array();

    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i])
            json_object_array_add(notes, json_object_new_string(phrases[i]));
    }
    note_other_cgroups(caller, notes);
    return notes;
}

/* Rules with one key are summed up together: those of a profile, or all that come from files. */
static const char *summary_key(const struct plan *plan, const struct plan_rule *rule)
{
    return rule->line ? "rules of its own" : plan->text + rule->origin;
}

struct summary {
    const char *key;
    size_t rules, writable;
};

static struct summary *summary_of(struct summary **summaries, size_t *count, const char *key)
{
    for (size_t i = 0; i < *count; i++) {
        if (strcmp((*summaries)[i].key, key) == 0)
            return &(*summaries)[i];
    }
    struct summary *added = APPEND(*summaries, *count);

    added->key = key;
    return added;
}

static void print_rule(const struct inspection *in_force, const struct plan_rule *rule)
{
    AUTO_FREE char *name = describe_register(in_force->machine, rule->msr);
    AUTO_FREE char *access = describe_access(&in_force->plan, rule);

    printf("  %s: %s%s\n", name, rule->writable ? "read, " : "", access);
}

static void print_rules(const struct inspection *in_force, const struct sorted_rules *list,
                        bool every_register)
{
    AUTO_FREE struct summary *summaries = NULL;
    size_t count = 0, own_rules = 0;

    for (size_t i = 0; i < list->count; i++)
        own_rules += list->rules[i].line != 0;
    for (const struct plan_rule *rule = list->rules; rule < list->rules + list->count; rule++) {
        if (every_register || (rule->line && own_rules <= MAX_RULES_LISTED)) {
            print_rule(in_force, rule);
            continue;
        }
        struct summary *summary =
            summary_of(&summaries, &count, summary_key(&in_force->plan, rule));

        summary->rules++;
        summary->writable += rule->writable;
    }
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *key = printable(summaries[i].key);

        printf("  %s: %zu to read, %zu of them also to write\n", key, summaries[i].rules,
               summaries[i].writable);
    }
}

void access_print(const struct caller *caller, bool every_register)
{
    const struct plan *plan = &caller->in_force.plan;
    AUTO_FREE char *standing = describe_standing(caller);
    AUTO(section_free) struct section section = {0};
    struct json_object *notes = notes_for(caller);

    puts(standing);
    for (size_t i = 0; i < json_object_array_length(notes); i++)
        printf("Note: %s.\n", json_object_get_string(json_object_array_get_idx(notes, i)));
    json_object_put(notes);
    while (next_section(caller, &section)) {
        const struct plan_grant *grant = grant_of(plan, &section.binding);
        AUTO_FREE char *subject = describe_subject(plan, grant);
        AUTO_FREE char *source = describe_grant_source(plan, grant);
        AUTO_FREE char *cpus = cpuset_format(&section.binding.cpus);

        printf("\nAs %s, on CPUs %s%s (%s):\n", subject, cpus,
               is_reserved(plan, &section) ? ", with perf kept off" : "", source);
        print_rules(&caller->in_force, &section.list, every_register);
    }
}

static void json_add_section(struct json_object *object, const struct inspection *in_force,
                             const struct section *section)
{
    json_add_subject(object, &in_force->plan, &section->binding);
    json_add_bool(object, "reserve", is_reserved(&in_force->plan, section));

    struct json_object *rules = json_add_array(object, "rules");

    for (size_t i = 0; i < section->list.count; i++)
        json_add_rule(json_append_object(rules), in_force, &section->list.rules[i]);
}

void access_print_json(const struct caller *caller)
{
    AUTO_FREE char *standing = describe_standing(caller);
    AUTO(section_free) struct section section = {0};
    struct json_object *root = json_object_new_object();

    json_add_text(root, "state", "loaded");
    json_add_user(root, caller->who.uid);
    json_add_bool(root, "access", has_access(caller));
    json_add_text(root, "standing", standing_word(caller));
    if (caller->confined && (caller->open_error || !caller->gate_answers))
        json_add_optional(root, "locked_out", NULL);
    else
        json_add_bool(root, "locked_out", caller->locked_out);
    json_add_text(root, "message", standing);
    json_object_object_add(root, "notes", notes_for(caller));

    struct json_object *grants = json_add_array(root, "grants");

    while (next_section(caller, &section))
        json_add_section(json_append_object(grants), &caller->in_force, &section);
    json_print(root);
}

/* The differences on one machine as JSON. Unlike the text, it has an entry for each register. */
#include "report/diff/differences.h"

#include "cpu/describe.h"
#include "report/diff/words.h"
#include "report/inspection.h"
#include "report/monitor_words.h"
#include "util/cleanup.h"
#include "util/json.h"

static const char *const side_keys[SIDES] = {"before", "after"};

struct output {
    struct json_object *array;
    const struct machine *machine;
    const struct difference *difference;
};

static struct json_object *add_entry(const struct output *output, const char *what,
                                     const char *change)
{
    struct json_object *entry = json_append_object(output->array);

    json_add_text(entry, "model", machine_id(output->machine));
    json_add_text(entry, "what", what);
    json_add_text(entry, "change", change);
    if (output->machine->host_given)
        json_add_text(entry, "host", output->machine->host);
    return entry;
}

static void add_who(struct json_object *entry, const struct who *who)
{
    AUTO_FREE char *name = who_name(who);

    json_add_text(entry, "kind", who_noun(who));
    json_add_text(entry, "name", name);
    if (!who->by_name && who->kind != SUBJECT_CGROUP)
        json_add_number(entry, "id", who->id);
    if (*who->cgroup)
        json_add_text(entry, "cgroup", who->cgroup);
}

static void add_cpus(struct json_object *entry, const struct cpuset *cpus)
{
    AUTO_FREE char *list = cpuset_format(cpus);

    json_add_text(entry, "cpus", list);
}

static void add_allowance(const struct output *output, struct json_object *object, enum side side,
                          const struct allowance *allowance)
{
    const struct plan *plan = output->difference->sides[side].plan;
    const struct inspection view = {(struct machine *)output->machine,
                                    {.bounds = allowance->bounds, .text = plan->text}};
    struct plan_rule rule = allowance->rule;

    /* Its mask and bounds are not known, and must not pass for `write: 0`. */
    if (rule.cpu_range)
        rule.writable = false;
    json_add_rule(object, &view, &rule);
    if (rule.cpu_range) {
        json_add_bool(object, "writable", true);
        json_add_bool(object, "cpu_range", true);
    }
}

static void add_subject(const struct output *output, const struct subject_change *subject)
{
    const struct cpuset *sets = output->difference->cpusets.sets;

    for (size_t i = 0; i < subject->register_count; i++) {
        const struct register_change *change = &subject->registers[i];
        struct json_object *entry = add_entry(output, "register", change_verb(change));

        add_who(entry, changed_who(subject));
        json_add_hex(entry, "msr", change->msr);
        add_cpus(entry, &sets[change->cpus]);
        FOR_EACH_SIDE (side) {
            struct json_object *rules = json_add_array(entry, side_keys[side]);

            for (size_t r = 0; r < change->only[side].count; r++)
                add_allowance(output, json_append_object(rules), side, change->only[side].items[r]);
        }
    }
    FOR_EACH_SIDE (side) {
        if (cpuset_is_empty(&sets[subject->only_opens[side]]))
            continue;
        struct json_object *entry = add_entry(output, "device", side_verb(side));

        add_who(entry, changed_who(subject));
        add_cpus(entry, &sets[subject->only_opens[side]]);
    }
}

static void add_monitor(const struct output *output, const struct monitor_change *change)
{
    struct json_object *entry = add_entry(output, "monitor", monitor_verb(change));

    json_add_text(entry, "name", (change->sides[AFTER] ?: change->sides[BEFORE])->name);
    FOR_EACH_SIDE (side) {
        if (change->sides[side])
            json_add_monitor(json_add_object(entry, side_keys[side]),
                             output->difference->sides[side].plan, change->sides[side]->source);
    }
}

static void add_settings(const struct output *output)
{
    const struct difference *difference = output->difference;

    for (size_t i = 0; i < SETTINGS; i++) {
        if (difference->sides[BEFORE].settings[i] == difference->sides[AFTER].settings[i])
            continue;
        struct json_object *entry = add_entry(output, setting_words[i].key, "changes");

        FOR_EACH_SIDE (side)
            json_add_text(entry, side_keys[side],
                          setting_words[i].values[difference->sides[side].settings[i]]);
    }
    FOR_EACH_SIDE (side) {
        if (!cpuset_is_empty(&difference->only_reserved[side]))
            add_cpus(add_entry(output, "reserve", side == BEFORE ? "removes" : "adds"),
                     &difference->only_reserved[side]);
    }
}

void json_add_difference(struct json_object *array, const struct machine *machine,
                         const struct difference *difference)
{
    const struct output output = {array, machine, difference};

    for (size_t i = 0; i < difference->subject_count; i++)
        add_subject(&output, &difference->subjects[i]);
    for (size_t i = 0; i < difference->exempt_count; i++)
        add_who(add_entry(&output, "exempt", side_verb(difference->exempt[i].side)),
                difference->exempt[i].who);
    for (size_t i = 0; i < difference->monitor_count; i++)
        add_monitor(&output, &difference->monitors[i]);
    add_settings(&output);
}

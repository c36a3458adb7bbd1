#include "report/fleet_check.h"

#include "report/inspection.h"
#include "util/cleanup.h"
#include "util/hash_index.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>

#define MAX_LISTED 3 /* machines after a message, and names in the note on accounts */

/* What the policy comes to on one target. */
struct outcome {
    struct machine *machine;
    char *label;
    size_t grants, skipped, errors, warnings;
    struct messages messages;
};

/* A list of which only the start is shown. */
struct sample {
    char *text;
    size_t count;
};

/* A message, and the targets that gave it. */
struct finding {
    const struct message *message;
    char *text; /* without the CPU's id */
    struct sample targets;
    const struct outcome *latest;
};

struct findings {
    struct finding *items;
    size_t count;
    struct hash_index index;
};

struct outcomes {
    struct outcome *items;
    size_t count, invalid;
};

static void outcomes_free(struct outcomes *outcomes)
{
    for (size_t i = 0; i < outcomes->count; i++) {
        machine_close(&outcomes->items[i].machine);
        messages_free(&outcomes->items[i].messages);
        free(outcomes->items[i].label);
    }
    free(outcomes->items);
}

static int open_machines(const struct targets *targets, struct outcomes *outcomes)
{
    for (const struct target *target = targets->items; outcomes->count < targets->count; target++) {
        struct outcome *outcome = APPEND(outcomes->items, outcomes->count);
        int error = machine_to_inspect(*target, &outcome->machine);

        if (error)
            return error;
        outcome->label = describe_target(*target, outcome->machine);
    }
    return 0;
}

static void compile_for(const struct policy *policy, const struct accounts *accounts,
                        struct outcome *outcome)
{
    AUTO(plan_free) struct plan plan = {0};

    messages_hold(&outcome->messages);
    int status = resolve_policy(policy, accounts, outcome->machine, RESOLVE_TO_INSPECT, &plan);

    messages_release(&outcome->messages);
    for (size_t i = 0; i < outcome->messages.count; i++) {
        outcome->errors += strcmp(outcome->messages.items[i].severity, "error") == 0;
        outcome->warnings += strcmp(outcome->messages.items[i].severity, "warning") == 0;
    }
    outcome->errors += status && !outcome->errors;
    outcome->grants = plan.grant_count;
    outcome->skipped = plan.skipped_count;
}

static void sample_add(struct sample *sample, const char *word)
{
    if (sample->count++ < MAX_LISTED)
        xappend(&sample->text, ", ", "%.80s", word);
}

static const char *sample_finish(struct sample *sample)
{
    if (sample->count > MAX_LISTED)
        xappend(&sample->text, " ", "and %zu more", sample->count - MAX_LISTED);
    return sample->text;
}

/* Messages name the CPU as "this CPU (ID)" or "on ID". Without that, models can share a line. */
static char *without_id(const char *text, const char *id)
{
    AUTO_FREE char *in_brackets = xasprintf(" (%s)", id), *after_on = xasprintf(" on %s", id);
    const char *const mentions[] = {in_brackets, after_on};

    for (size_t i = 0; i < COUNT_OF(mentions); i++) {
        const char *at = strstr(text, mentions[i]);

        if (at)
            return xasprintf("%.*s%s", (int)(at - text), text, at + strlen(mentions[i]));
    }
    return xstrdup(text);
}

static struct finding *finding_for(struct findings *findings, const struct message *message,
                                   const char *text)
{
    const uint64_t hash = hash_mix(hash_text(text) ^ hash_text(message->file ?: ""), message->line);
    uint32_t position;

    for (size_t cursor = 0;
         findings->items && hash_index_next(&findings->index, hash, &cursor, &position);) {
        struct finding *known = &findings->items[position];

        if (known->message->line == message->line && strcmp(known->text, text) == 0 &&
            strcmp(known->message->file ?: "", message->file ?: "") == 0 &&
            strcmp(known->message->severity, message->severity) == 0)
            return known;
    }
    hash_index_add(&findings->index, hash, (uint32_t)findings->count);

    struct finding *fresh = APPEND(findings->items, findings->count);

    *fresh = (struct finding){.message = message, .text = xstrdup(text)};
    return fresh;
}

static void gather_findings(struct findings *findings, const struct outcome *outcome)
{
    for (size_t i = 0; i < outcome->messages.count; i++) {
        const struct message *message = &outcome->messages.items[i];

        if (strcmp(message->severity, "note") == 0)
            continue;
        AUTO_FREE char *text = without_id(message->text, outcome->machine->id);
        struct finding *finding = finding_for(findings, message, text);

        if (finding->latest != outcome)
            sample_add(&finding->targets, outcome->label);
        finding->latest = outcome;
    }
}

static void report_findings(const struct outcomes *outcomes)
{
    struct findings findings = {0};

    for (size_t i = 0; i < outcomes->count; i++)
        gather_findings(&findings, &outcomes->items[i]);
    for (size_t i = 0; i < findings.count; i++) {
        struct finding *finding = &findings.items[i];
        const struct message *message = finding->message;

        report_at(message->file, message->line, message->severity, "%s [%s]", finding->text,
                  finding->targets.count == outcomes->count ? "everywhere"
                                                            : sample_finish(&finding->targets));
        free(finding->targets.text);
        free(finding->text);
    }
    free(findings.items);
    hash_index_free(&findings.index);
}

static void note_absent_accounts(const struct policy *policy, const struct accounts *accounts)
{
    struct sample absent = {0};

    for (size_t i = 0; i < policy->grant_count; i++)
        if (account_is_absent(accounts->grants[i]) && !policy->grants[i].optional)
            sample_add(&absent, policy->grants[i].subject);
    for (size_t i = 0; i < policy->monitor_count; i++)
        if (account_is_absent(accounts->monitors[i]))
            sample_add(&absent, policy->monitors[i].user_name);
    for (size_t i = 0; i < policy->exempt_count; i++)
        if (account_is_absent(accounts->exempt[i]))
            sample_add(&absent, policy->exempt[i].name);
    if (absent.count)
        notice("these accounts are not known here, and must exist where they apply: %s",
               sample_finish(&absent));
    free(absent.text);
}

static const char *model_name(const struct machine *machine)
{
    return machine->model ? machine->model->name : "unknown model";
}

static void print_outcome(const struct outcome *outcome, int width)
{
    AUTO_FREE char *label = printable(outcome->label);
    AUTO_FREE char *result = NULL;

    if (outcome->errors)
        xappend(&result, "", "%zu error%s", outcome->errors, outcome->errors == 1 ? "" : "s");
    else
        xappend(&result, "", "%zu of %zu grants", outcome->grants,
                outcome->grants + outcome->skipped);
    if (outcome->warnings)
        xappend(&result, ", ", "%zu warning%s", outcome->warnings,
                outcome->warnings == 1 ? "" : "s");
    printf("%-7s  %-*s  %s (%s)\n", outcome->errors ? "invalid" : "valid", width, label, result,
           model_name(outcome->machine));
}

static void print_text(const struct outcomes *outcomes)
{
    size_t width = 0;

    for (size_t i = 0; i < outcomes->count; i++)
        if (strlen(outcomes->items[i].label) > width)
            width = strlen(outcomes->items[i].label);
    for (size_t i = 0; i < outcomes->count; i++)
        print_outcome(&outcomes->items[i], (int)width);
    if (outcomes->invalid)
        printf("The policy has errors for %zu of %zu.\n", outcomes->invalid, outcomes->count);
    else
        printf("The policy is valid for all %zu.\n", outcomes->count);
}

static void json_add_outcome(struct json_object *object, const struct outcome *outcome)
{
    json_add_text(object, "model", outcome->machine->id);
    json_add_text(object, "name", model_name(outcome->machine));
    json_add_text(object, "host", outcome->machine->host);
    json_add_bool(object, "valid", !outcome->errors);
    if (!outcome->errors) {
        json_add_number(object, "grants", outcome->grants);
        json_add_number(object, "skipped", outcome->skipped);
    }

    struct json_object *messages = json_add_array(object, "messages");

    for (size_t i = 0; i < outcome->messages.count; i++) {
        const struct message *message = &outcome->messages.items[i];
        struct json_object *item = json_append_object(messages);

        json_add_text(item, "severity", message->severity);
        if (message->file) {
            json_add_text(item, "file", message->file);
            json_add_number(item, "line", message->line);
        }
        json_add_text(item, "text", message->text);
    }
}

static void print_json(const struct policy *policy, const struct outcomes *outcomes)
{
    struct json_object *root = json_object_new_object();

    json_add_text(root, "policy", policy->path);
    json_add_bool(root, "valid", !outcomes->invalid);

    struct json_object *models = json_add_array(root, "models");

    for (size_t i = 0; i < outcomes->count; i++)
        json_add_outcome(json_append_object(models), &outcomes->items[i]);
    json_print(root);
}

int fleet_check(const struct policy *policy, const struct targets *targets, bool json)
{
    AUTO(outcomes_free) struct outcomes outcomes = {0};
    int error = open_machines(targets, &outcomes);

    if (error)
        return error;
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(policy);

    for (size_t i = 0; i < outcomes.count; i++) {
        compile_for(policy, &accounts, &outcomes.items[i]);
        outcomes.invalid += outcomes.items[i].errors != 0;
    }
    note_absent_accounts(policy, &accounts);
    report_findings(&outcomes);
    if (json)
        print_json(policy, &outcomes);
    else
        print_text(&outcomes);
    return outcomes.invalid ? BAD_INPUT : 0;
}

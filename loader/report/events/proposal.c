#include "report/events/proposal.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "report/events/narrowest.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/seen.h"

#include <inttypes.h>
#include <string.h>

/* One user's rule for one register, as a line of YAML, and the CPUs that need exactly that. */
struct proposed_rule {
    uint32_t uid;
    uint32_t msr;
    char *text;
    struct cpuset cpus;
};

struct proposal {
    FILE *out;
    const struct machine *machine;
    struct proposed_rule *rules;
    size_t rule_count;
    void *remarks; /* the comments printed so far */
};

static void leave_out(struct proposal *proposal, const struct event *event, const char *why)
{
    const struct log_entry *entry = &event->entry;
    AUTO_FREE char *user = account_name(SUBJECT_USER, event->uid);
    AUTO_FREE char *target = entry->known & KNOWN_MSR
                                 ? describe_register(proposal->machine, entry->msr)
                                 : xstrdup("an unknown register");
    AUTO_FREE char *remark =
        xasprintf("# Left out: %s %s %s: %s", user,
                  entry->operation == OP_WRITE ? "writing" : "reading", target, why);

    if (first_time(&proposal->remarks, remark))
        fprintf(proposal->out, "%s\n", remark);
}

/* Whether the rule is safe to propose. If not, says why. */
static bool passes_linter(struct proposal *proposal, const struct event *event,
                          const struct plan_rule *rule)
{
    AUTO_FREE char *danger = describe_danger(proposal->machine, rule);

    if (danger) {
        AUTO_FREE char *why = xasprintf("dangerous: %s", danger);

        leave_out(proposal, event, why);
    }
    return !danger;
}

static bool needs_rule(struct proposal *proposal, const struct event *event)
{
    const struct log_entry *entry = &event->entry;
    const enum reason reason = entry->verdict.reason;

    if (reason == REASON_NEEDS_RUN || reason == REASON_KEEP_UNKNOWN || reason > REASON_BOUND) {
        AUTO_FREE char *why = describe_verdict(proposal->machine, entry->msr, &entry->verdict);

        leave_out(proposal, event, why);
        return false;
    }
    if (!(entry->known & KNOWN_MSR)) {
        leave_out(proposal, event, "no rule can name it");
        return false;
    }
    if (entry->operation == OP_WRITE && !(entry->known & KNOWN_VALUE)) {
        leave_out(proposal, event, "the value could not be read");
        return false;
    }
    const struct plan_rule rule = narrowest_masks(event, 1);
    return passes_linter(proposal, event, &rule);
}

/* The events share their user, register and CPU. Groups come sorted by those. */
static void propose(struct proposal *proposal, const struct event *events, size_t count)
{
    const struct plan_rule rule = narrowest_masks(events, count);

    if (!passes_linter(proposal, &events[count - 1], &rule))
        return;
    AUTO_FREE char *text = narrowest_text(&rule, events, count);
    struct proposed_rule *same = NULL;
    for (size_t i = proposal->rule_count; !same && i-- > 0;) {
        struct proposed_rule *other = &proposal->rules[i];

        if (other->uid != events->uid || other->msr != rule.msr)
            break;
        same = strcmp(other->text, text) == 0 ? other : NULL;
    }
    if (!same) {
        same = APPEND(proposal->rules, proposal->rule_count);
        *same = (struct proposed_rule){.uid = events->uid, .msr = rule.msr, .text = xstrdup(text)};
    }
    cpuset_add(&same->cpus, events->entry.cpu);
}

static int compare_targets(const struct event *a, const struct event *b)
{
    const struct log_entry *x = &a->entry, *y = &b->entry;

    return ORDER(a->uid, b->uid) ?: ORDER(x->msr, y->msr) ?: ORDER(x->cpu, y->cpu);
}

static int by_target(const void *a, const void *b)
{
    const struct event *first = a, *second = b;

    return compare_targets(first, second)
               ?: ORDER(first->entry.verdict.bits, second->entry.verdict.bits);
}

static int compare_grants(const struct proposed_rule *a, const struct proposed_rule *b)
{
    return ORDER(a->uid, b->uid) ?: memcmp(&a->cpus, &b->cpus, sizeof(a->cpus));
}

static int by_grant(const void *a, const void *b)
{
    const struct proposed_rule *first = a, *second = b;

    return compare_grants(first, second) ?: ORDER(first->msr, second->msr);
}

static void print_grants(struct proposal *proposal)
{
    fprintf(proposal->out, "version: 1\ngrants:%s\n", proposal->rule_count ? "" : " []");
    if (proposal->rule_count)
        qsort(proposal->rules, proposal->rule_count, sizeof(*proposal->rules), by_grant);
    for (size_t i = 0; i < proposal->rule_count; i++) {
        const struct proposed_rule *rule = &proposal->rules[i];
        AUTO_FREE char *name = register_name(proposal->machine, rule->msr);

        if (i == 0 || compare_grants(rule - 1, rule)) {
            AUTO_FREE char *user = account_name(SUBJECT_USER, rule->uid);
            AUTO_FREE char *cpus = cpuset_format(&rule->cpus);

            fprintf(proposal->out, "  - user: %" PRIu32 " # %s\n    cpus: %s\n    registers:\n",
                    rule->uid, user, cpus);
        }
        fprintf(proposal->out, "      - %s%s%s\n", rule->text, name ? " # " : "", name ? name : "");
    }
}

void proposal_print(FILE *out, const struct machine *machine, const struct batch *log)
{
    struct proposal proposal = {.out = out, .machine = machine};
    AUTO_FREE struct event *wanted = xcalloc(log->event_count, sizeof(*wanted));
    size_t count = 0;

    fputs(
        "# This would have allowed the refusals in the log. Users chose them: review each rule.\n",
        out);
    if (log->loss_count || log->unlogged)
        fputs("# Some events were lost, and are not covered; see `msrgate log`.\n", out);
    for (size_t i = 0; i < log->event_count; i++) {
        if (log->events[i].kind == LOG_REFUSAL && !is_takeover(&log->events[i]) &&
            !is_refused_open(&log->events[i]) && needs_rule(&proposal, &log->events[i]))
            wanted[count++] = log->events[i];
    }
    qsort(wanted, count, sizeof(*wanted), by_target);
    for (size_t start = 0, end = 1; end <= count; end++) {
        if (end < count && !compare_targets(&wanted[start], &wanted[end]))
            continue;
        propose(&proposal, wanted + start, end - start);
        start = end;
    }
    print_grants(&proposal);
    for (size_t i = 0; i < proposal.rule_count; i++)
        free(proposal.rules[i].text);
    free(proposal.rules);
    seen_free(&proposal.remarks);
}

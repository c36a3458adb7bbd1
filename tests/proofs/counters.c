/* No write by one user changes or stops a counter that another user owns, or that perf runs.
 *
 * The proof follows one counter, which can be any, through one write, from any state in which the
 * gate's records of that counter are true. They are true at the start, when all is zero, and the
 * write keeps them so. By induction the claim holds after any number of writes.
 *
 * The specification is a model of the registers, and docs/sharing.md's account of ownership. */
#include "proof.h"

#include "bpf/claims.h"
#include "compile/image.c" // NOLINT(bugprone-suspicious-include): its functions are static

#define NOBODY 0 /* a user is a uid plus one */

/* The specification. */

struct counter {
    unsigned number; /* as in the global control */
    bool run_by_perf;
    uint32_t owner;
    bool paused_by_owner;

    /* What the registers hold for it. */
    uint64_t event; /* its event select, or its four bits of the fixed control */
    uint64_t count;
    bool enabled, overflowed; /* its bits in the global control and the global status */

    /* One of the filters, which can be any. */
    unsigned filter_number;
    uint64_t filter;
    uint32_t filter_writer;
};

struct counter nondet_counter(void);
struct claims nondet_claims(void);
struct plan_rule nondet_rule(void);

static bool is_general(unsigned number)
{
    return number < 16;
}

static bool is_fixed(unsigned number)
{
    return number >= 32 && number < 40;
}

static uint64_t field_in(uint64_t fixed_control, unsigned number)
{
    return fixed_control >> 4 * (number - 32) & 0xf;
}

/* The roles and numbers that the catalog of registers gives out. */
static bool names_a_register(const struct plan_rule *rule)
{
    if (rule->role == ROLE_SELECT)
        return is_general(rule->counter);
    if (rule->role == ROLE_COUNT)
        return is_general(rule->counter) || is_fixed(rule->counter);
    if (rule->role == ROLE_FILTER)
        return rule->counter < 4;
    return rule->role == ROLE_FIXED || rule->role == ROLE_GLOBAL || rule->role == ROLE_OVERFLOW;
}

static void write_register(struct counter *counter, const struct plan_rule *rule, uint64_t value)
{
    if (rule->role == ROLE_SELECT && rule->counter == counter->number)
        counter->event = value;
    if (rule->role == ROLE_COUNT && rule->counter == counter->number)
        counter->count = value;
    if (rule->role == ROLE_FIXED && is_fixed(counter->number))
        counter->event = field_in(value, counter->number);
    if (rule->role == ROLE_GLOBAL)
        counter->enabled = bit(value, counter->number);
    if (rule->role == ROLE_OVERFLOW && bit(value, counter->number))
        counter->overflowed = false;
    if (rule->role == ROLE_FILTER && rule->counter == counter->filter_number)
        counter->filter = value;
}

/* Whoever enables a free counter owns it, until they disable it. */
static void follow_ownership(struct counter *counter, const struct counter_write *write)
{
    if (write->role == ROLE_FILTER && write->counter == counter->filter_number)
        counter->filter_writer = write->writer;
    if (counter->owner == NOBODY)
        counter->paused_by_owner = false;
    else if (counter->owner != write->writer)
        return;
    if (write->role == ROLE_SELECT && write->counter == counter->number)
        counter->owner = bit(write->value, 22) ? write->writer : NOBODY;
    if (write->role == ROLE_FIXED && is_fixed(counter->number))
        counter->owner = field_in(write->value, counter->number) & 3 ? write->writer : NOBODY;
    if (write->role == ROLE_GLOBAL)
        counter->paused_by_owner = !bit(write->value, counter->number);
}

/* The invariant. */
static bool records_are_true(const struct claims *claims, const struct counter *counter)
{
    const unsigned number = counter->number;
    uint32_t owner = is_fixed(number) ? claims->fixed[number - 32] : claims->general[number];

    if (owner != counter->owner || claims->filter[counter->filter_number] != counter->filter_writer)
        return false;
    if (owner == NOBODY)
        return true;
    return bit(claims->paused, number) == counter->paused_by_owner &&
           !(counter->paused_by_owner && counter->enabled) &&
           (!is_fixed(number) || field_in(claims->fixed_control, number) == counter->event);
}

static void prove_undisturbed(const struct counter *before, const struct counter *after)
{
    const bool owned = before->owner != NOBODY;
    const bool uses_filter = is_general(before->number) &&
                             (before->run_by_perf || before->filter_writer == before->owner);

    PROVE(after->event == before->event, "its event stays");
    PROVE(after->count == before->count, "its count stays");
    PROVE(after->enabled || !before->enabled, "it is not stopped");
    PROVE(!after->enabled || !owned || !after->paused_by_owner, "it is not restarted");
    PROVE(after->overflowed == before->overflowed, "its overflow flag stays");
    PROVE(after->filter == before->filter || !uses_filter, "its filter stays");
}

/* The product. These are the steps of may_write_counter and claim, without their maps. */

enum outcome {
    REFUSED,
    PASSED_WITHOUT_LOCK,
    PASSED_UNDER_LOCK,
};

static enum outcome ask_gate(struct claims *claims, const struct counter_write *write)
{
    if (kernel_conflicts(write))
        return REFUSED;
    /* Another CPU may have changed the owner since this look, so either step can come next. */
    if (nondet_choice() && owner_unchanged(claims, write))
        return PASSED_WITHOUT_LOCK;
    return claim_counters(claims, write) ? REFUSED : PASSED_UNDER_LOCK;
}

void prove_counters(void)
{
    const struct counter before = nondet_counter();
    const struct plan_rule rule = nondet_rule();
    const struct counter_write write = {.value = nondet_word(),
                                        .kernel_counters = nondet_word(),
                                        .writer = nondet_number(),
                                        .role = rule.role,
                                        .counter = rule.counter};
    struct claims claims = nondet_claims();
    struct counter after = before;

    ASSUME(is_general(before.number) || is_fixed(before.number));
    ASSUME(before.filter_number < 4);
    ASSUME(before.run_by_perf == bit(write.kernel_counters, before.number));
    ASSUME(rule.writable && names_a_register(&rule) && write.writer != NOBODY);
    const struct counter at_start = {.number = before.number,
                                     .filter_number = before.filter_number,
                                     .enabled = before.enabled,
                                     .event = before.event};
    PROVE(records_are_true(&(struct claims){0}, &at_start), "the records start true");
    ASSUME(records_are_true(&claims, &before));

    const uint8_t flags = flags_of(&rule);
    const enum outcome outcome = ask_gate(&claims, &write);
    const bool foreign = before.owner != NOBODY && before.owner != write.writer;

    if (outcome != REFUSED) {
        write_register(&after, &rule,
                       value_that_lands(write.value, !(flags & RULE_ANY_VALUE), flags));
        follow_ownership(&after, &write);
    }
    if (foreign || before.run_by_perf)
        prove_undisturbed(&before, &after);
    PROVE(records_are_true(&claims, &after), "the records stay true");

    REACHABLE(foreign && outcome == REFUSED, "a refusal");
    REACHABLE(before.owner == NOBODY && after.owner != NOBODY, "a claim");
    REACHABLE(before.owner != NOBODY && after.owner == NOBODY, "a release");
    const bool beside_others = foreign && before.run_by_perf && outcome != REFUSED;
    REACHABLE(beside_others && outcome == PASSED_WITHOUT_LOCK, "a write without the lock");
    REACHABLE(beside_others && rule.role == ROLE_SELECT, "an event select");
    REACHABLE(beside_others && rule.role == ROLE_COUNT, "a count");
    REACHABLE(beside_others && rule.role == ROLE_FIXED, "the fixed control");
    REACHABLE(beside_others && rule.role == ROLE_GLOBAL, "the global control");
    REACHABLE(beside_others && rule.role == ROLE_FILTER, "a filter");
    REACHABLE(beside_others && rule.role == ROLE_OVERFLOW, "the overflow control");
}

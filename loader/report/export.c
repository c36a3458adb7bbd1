/* The rules as an msr-safe allowlist. Where a mask cannot express a rule, the list allows less than
 * the rule, never more. */
#include "report/inspection.h"

#include "compile/listing.h"
#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <inttypes.h>

#define MSR_SAFE_MAX_BYTES (128 << 10)

struct entry {
    uint32_t msr;
    uint64_t mask;
    const char *loss; /* what the policy allows beyond the mask; NULL if nothing */
};

/* The masks of several rules are never combined, so only the widest one is exported. */
static struct entry entry_for(const struct plan_rule *rules, size_t count)
{
    struct entry entry = {.msr = rules->msr};

    for (const struct plan_rule *rule = rules; rule < rules + count; rule++)
        if (rule_is_plain_mask(rule) &&
            __builtin_popcountll(rule->write) > __builtin_popcountll(entry.mask))
            entry.mask = rule->write;
    for (const struct plan_rule *rule = rules; rule < rules + count; rule++) {
        if (!rule->writable || (entry.mask && !(rule->write & ~entry.mask)))
            continue;
        if (rule->bound_count)
            entry.loss = "a write within bounds";
        else if (rule->must_set)
            entry.loss = "a write with bits that must be set";
        else
            entry.loss = rule->write ? "a second write mask" : "a write of one value alone";
    }
    return entry;
}

static int print_entry(const struct machine *machine, struct entry entry)
{
    AUTO_FREE char *name = register_name(machine, entry.msr);
    int size = printf("0x%08" PRIX32 " 0x%016" PRIX64 "%s%s\n", entry.msr, entry.mask,
                      name ? " # " : "", name ? name : "");

    if (!entry.loss)
        return size;

    AUTO_FREE char *described = describe_register(machine, entry.msr);

    notice("an allowlist cannot express %s; left out for %s", entry.loss, described);
    return size + printf("#   left out: %s\n", entry.loss);
}

static int print_caveat(bool applies, const char *caveat)
{
    if (!applies)
        return 0;
    notice("%s", caveat);
    return printf("# Note: %s.\n", caveat);
}

static int print_caveats(const struct plan *plan)
{
    bool several = false, some_cpus = false, zeroes = false, reserves = false;

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const struct plan_grant *grant = grant_of(plan, binding);
        const struct plan_grant *first = grant_of(plan, &plan->bindings[0]);

        several |= grant->kind != first->kind || grant->id != first->id ||
                   (grant->id == UNKNOWN_ACCOUNT && grant != first);
        reserves |= grant->reserve;
        some_cpus |= cpuset_count(&binding->cpus) < MAX_CPUS;
    }
    for (size_t i = 0; i < plan->rule_count; i++)
        zeroes |=
            rule_is_plain_mask(&plan->rules[i]) && !plan->rules[i].keep && ~plan->rules[i].write;

    int size = print_caveat(several, "msr-safe has one list, so every user gets every grant");

    size += print_caveat(some_cpus, "msr-safe has one list, so every rule holds on every CPU");
    size +=
        print_caveat(zeroes, "msr-safe keeps the bits outside a mask, where the policy wants zero");
    size += print_caveat(reserves, "msr-safe does not keep perf off CPUs");
    return size + print_caveat(plan->monitor_count, "msr-safe has no monitors");
}

int inspection_print_allowlist(const struct inspection *inspection)
{
    const struct plan *plan = &inspection->plan;
    AUTO(sorted_rules_free)
    struct sorted_rules list = rules_of_bindings(plan, 0, plan->binding_count);

    if (!list.count)
        return failure(-ENODATA, "the policy has no rule for %s, and an allowlist needs one",
                       machine_id(inspection->machine));

    long size = printf("# msr-safe allowlist for %s, from msrgate check\n",
                       machine_id(inspection->machine));

    size += print_caveats(plan);
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && list.rules[end].msr == list.rules[first].msr)
            end++;
        size += print_entry(inspection->machine, entry_for(&list.rules[first], end - first));
    }
    if (size > MSR_SAFE_MAX_BYTES)
        notice("the list is larger than the %d bytes that msr-safe takes", MSR_SAFE_MAX_BYTES);
    return 0;
}

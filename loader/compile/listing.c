#include "compile/listing.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <inttypes.h>

/* Between masks of equal width the greater wins, so that the order of the grants plays no part. */
static uint64_t wider(uint64_t a, uint64_t b)
{
    return (ORDER(__builtin_popcountll(a), __builtin_popcountll(b)) ?: ORDER(a, b)) > 0 ? a : b;
}

static bool is_wanted(const struct plan *plan, const struct plan_binding *binding,
                      const struct identity *who, unsigned cpu)
{
    const struct plan_grant *grant = grant_of(plan, binding);

    if (cpu == ON_ANY_CPU)
        cpu = cpuset_next(&binding->cpus, 0);
    if (cpu == MAX_CPUS || (grant->kind == SUBJECT_USER && grant->id == SELF_TEST_UID))
        return false;
    return who ? binding_applies(plan, binding, who, cpu) : cpuset_has(&binding->cpus, cpu);
}

static void add_ruleset(struct listing *listing, const struct plan *plan, uint32_t index)
{
    const struct plan_ruleset *ruleset = &plan->rulesets[index];

    for (uint32_t i = 0; i < ruleset->rule_count; i++) {
        const struct plan_rule *rule = &plan->rules[ruleset->first_rule + i];

        *APPEND(listing->items, listing->count) =
            (struct listed){rule->msr, rule_is_plain_mask(rule) ? rule->write : 0,
                            rule->writable ? rule->write : 0};
    }
}

static void keep_one_for_each_register(struct listing *listing)
{
    size_t kept = 1;

    qsort(listing->items, listing->count, sizeof(*listing->items), by_leading_u32);
    for (size_t i = 1; i < listing->count; i++) {
        struct listed *last = &listing->items[kept - 1];
        const struct listed *item = &listing->items[i];

        if (item->msr != last->msr) {
            listing->items[kept++] = *item;
            continue;
        }
        last->free_mask = wider(last->free_mask, item->free_mask);
        last->widest_mask = wider(last->widest_mask, item->widest_mask);
    }
    listing->count = kept;
}

struct listing listing_of(const struct plan *plan, const struct identity *who, unsigned cpu)
{
    AUTO_FREE bool *taken = xcalloc(plan->ruleset_count + 1, sizeof(*taken));
    struct listing listing = {0};

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];

        if (taken[binding->ruleset] || !is_wanted(plan, binding, who, cpu))
            continue;
        taken[binding->ruleset] = true;
        add_ruleset(&listing, plan, binding->ruleset);
    }
    if (listing.count)
        keep_one_for_each_register(&listing);
    return listing;
}

void listing_free(struct listing *listing)
{
    free(listing->items);
}

char *listing_format(const struct plan *plan, const struct identity *who)
{
    AUTO(listing_free) struct listing listing = listing_of(plan, who, ON_ANY_CPU);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = xopen_memstream(&text, &size);

    if (listing.count)
        fprintf(stream, "%-10s %-18s\n", "#MSR", "Write mask");
    for (size_t i = 0; i < listing.count; i++)
        fprintf(stream, "0x%08" PRIX32 " 0x%016" PRIX64 "\n", listing.items[i].msr,
                listing.items[i].free_mask);
    fclose(stream);
    return text;
}

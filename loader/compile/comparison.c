#include "compile/comparison.h"

#include "compile/resolve.h"
#include "util/memory.h"

#include <stdlib.h>

struct comparison comparison_of(const struct plan *before, const struct plan *after,
                                const struct machine *machine, enum account_key key,
                                enum cpu_ranges ranges)
{
    struct plan *offers = xcalloc(SIDES, sizeof(*offers));
    struct words names = {0};

    for (size_t i = 0; i < after->profile_count; i++) {
        const char *name = after->text + after->profiles[i].mention.name;

        if (plan_find_profile(before, name))
            *APPEND(names.items, names.count) = name;
    }
    offers[BEFORE] = resolve_offers(before, names, machine);
    offers[AFTER] = resolve_offers(after, names, machine);
    free(names.items);
    return (struct comparison){
        .grants = difference_of(before, after, key, ranges),
        .profiles =
            difference_of(&offers[BEFORE], &offers[AFTER], ACCOUNTS_BY_NAME, RANGES_AS_WRITTEN),
        .offers = offers,
    };
}

void comparison_free(struct comparison *comparison)
{
    difference_free(&comparison->grants);
    difference_free(&comparison->profiles);
    for (size_t side = 0; comparison->offers && side < SIDES; side++)
        plan_free(&comparison->offers[side]);
    free(comparison->offers);
    comparison->offers = NULL;
}

bool comparison_differs(const struct comparison *comparison)
{
    return !difference_is_empty(&comparison->grants) || !difference_is_empty(&comparison->profiles);
}

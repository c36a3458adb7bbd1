#include "compile/targets.h"

#include "cpu/machine.h"
#include "util/cleanup.h"
#include "util/hash_index.h"
#include "util/memory.h"

#include <string.h>

struct known_id {
    char text[CPU_ID_SIZE];
    const struct model *model;
};

/* In the catalog's order, so the ids of one entry are neighbours. */
static const struct known_id *known_ids(size_t *count)
{
    static struct known_id *ids;
    static size_t id_count;
    const struct catalog *catalog = catalog_get();

    for (size_t i = id_count ? catalog->model_count : 0; i < catalog->model_count; i++) {
        const struct model *model = &catalog->models[i];

        for (unsigned number = 0; number < COUNT_OF(model->numbers); number++) {
            if (!model->numbers[number])
                continue;
            struct known_id *id = APPEND(ids, id_count);

            id->model = model;
            format_cpu_id(id->text, model->vendor, model->family, number);
        }
    }
    *count = id_count;
    return ids;
}

/* One letter for each condition, which says whether the CPU meets it. */
static char *conditions_met(const char *cpu, const struct policy *const *policies, size_t count)
{
    char *letters = NULL;
    size_t length = 0;
    const struct when *when;

    for (size_t p = 0; p < count; p++) {
        for (size_t i = 0; (when = policy_condition(policies[p], i)); i++)
            *APPEND(letters, length) = when_matches_cpu(when, cpu) ? 'y' : 'n';
    }
    *APPEND(letters, length) = '\0';
    return letters;
}

static void add_all_cpus(struct words *cpus, const struct policy *const *policies,
                         size_t policy_count)
{
    size_t count;
    const struct known_id *ids = known_ids(&count);
    AUTO_FREE char **met = xcalloc(count, sizeof(*met));

    for (size_t i = 0, first = 0; i < count; i++) {
        size_t twin = first = ids[i].model == ids[first].model ? first : i;

        met[i] = conditions_met(ids[i].text, policies, policy_count);
        while (strcmp(met[twin], met[i]) != 0)
            twin++;
        if (twin == i)
            *APPEND(cpus->items, cpus->count) = ids[i].text;
    }
    for (size_t i = 0; i < count; i++)
        free(met[i]);
}

bool means_all_cpus(const char *word)
{
    return word && strcasecmp(word, "all") == 0;
}

struct targets targets_expand(struct words cpus, struct words hosts,
                              const struct policy *const *policies, size_t policy_count)
{
    struct targets targets = {0};
    struct words ids = {0};

    for (size_t i = 0; i < cpus.count; i++) {
        if (means_all_cpus(cpus.items[i]))
            add_all_cpus(&ids, policies, policy_count);
        else
            *APPEND(ids.items, ids.count) = cpus.items[i];
    }
    for (size_t i = 0; i < (ids.count ?: 1); i++) {
        for (size_t j = 0; j < (hosts.count ?: 1); j++)
            *APPEND(targets.items, targets.count) = (struct target){
                ids.count ? ids.items[i] : NULL, hosts.count ? hosts.items[j] : NULL};
    }
    free(ids.items);
    return targets;
}

/* `hits` remembers which id matched a pattern, since a large policy repeats a few patterns. */
static bool matches_known_model(const char *pattern, struct hash_index *hits)
{
    size_t count;
    const struct known_id *ids = known_ids(&count);
    const uint64_t hash = hash_text(pattern);
    uint32_t index;

    for (size_t cursor = 0; hash_index_next(hits, hash, &cursor, &index);) {
        if (cpu_pattern_matches(pattern, ids[index].text))
            return true;
    }
    for (index = 0; index < count; index++) {
        if (cpu_pattern_matches(pattern, ids[index].text)) {
            hash_index_add(hits, hash, index);
            return true;
        }
    }
    return false;
}

void warn_of_idle_patterns(const struct policy *policy, const char *host)
{
    AUTO(hash_index_free) struct hash_index hits = {0};
    const struct when *when;

    for (size_t i = 0; (when = policy_condition(policy, i)); i++) {
        for (size_t j = 0; j < when->cpus.count; j++) {
            const struct policy_name *pattern = &when->cpus.items[j];

            if (!matches_known_model(pattern->name, &hits))
                warning_at(
                    pattern->file, pattern->line,
                    "'%.64s' matches no known CPU model; ids have a decimal family and a hex "
                    "model, as in GenuineIntel-6-55 or AuthenticAMD-25-*",
                    pattern->name);
        }
        for (size_t j = 0; j < when->hosts.count; j++) {
            const struct policy_name *pattern = &when->hosts.items[j];

            if (host_lacks_domain(pattern->name, host))
                warning_at(pattern->file, pattern->line,
                           "'%.64s' does not match, because the host name '%.64s' has no domain",
                           pattern->name, host);
        }
    }
}

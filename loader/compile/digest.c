/* A plan's digest: 64-bit FNV-1a over its meaning. Each list is preceded by its length and each
 * string is followed by its NUL, so two meanings never give the same bytes. */
#include "compile/meaning.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

static void add_bytes(uint64_t *hash, const void *data, size_t size)
{
    for (const uint8_t *byte = data; size--; byte++)
        *hash = (*hash ^ *byte) * FNV_PRIME;
}

static void add_number(uint64_t *hash, uint64_t number)
{
    add_bytes(hash, &number, sizeof(number));
}

static void add_text(uint64_t *hash, const char *text)
{
    add_bytes(hash, text, strlen(text) + 1);
}

static void add_who(uint64_t *hash, const struct who *who)
{
    add_number(hash, who->kind);
    add_number(hash, who->id);
    add_text(hash, who->by_name ? who->name : "");
    if (*who->cgroup)
        add_text(hash, who->cgroup);
}

static void add_allowance(uint64_t *hash, const struct allowance *allowance)
{
    const struct plan_rule *rule = &allowance->rule;
    const uint8_t small[] = {rule->writable, rule->cpu_range, rule->keep,
                             rule->role,     rule->counter,   rule->bound_count};

    add_number(hash, rule->msr);
    add_number(hash, rule->write);
    add_number(hash, rule->must_set);
    add_bytes(hash, small, sizeof(small));
    add_bytes(hash, allowance->bounds, rule->bound_count * sizeof(struct bound));
}

static void add_subjects(uint64_t *hash, const struct meaning *meaning)
{
    AUTO_FREE uint64_t *cpus = xcalloc(meaning->cpusets.count, sizeof(*cpus));

    for (size_t i = 0; i < meaning->cpusets.count; i++) {
        cpus[i] = FNV_OFFSET_BASIS;
        add_bytes(&cpus[i], &meaning->cpusets.sets[i], sizeof(struct cpuset));
    }
    add_number(hash, meaning->subject_count);
    for (size_t i = 0; i < meaning->subject_count; i++) {
        const struct subject *subject = &meaning->subjects[i];

        add_who(hash, &subject->who);
        add_number(hash, cpus[subject->opens]);
        add_number(hash, subject->permit_count);
        for (size_t p = 0; p < subject->permit_count; p++) {
            add_allowance(hash, subject->permits[p].allowance);
            add_number(hash, cpus[subject->permits[p].cpus]);
        }
    }
}

uint64_t plan_digest(const struct plan *plan)
{
    AUTO(meaning_free)
    struct meaning meaning = meaning_of(plan, ACCOUNTS_BY_NAME, RANGES_AS_WRITTEN);
    uint64_t hash = FNV_OFFSET_BASIS;

    add_subjects(&hash, &meaning);
    add_number(&hash, meaning.monitor_count);
    for (size_t i = 0; i < meaning.monitor_count; i++) {
        add_text(&hash, meaning.monitors[i].name);
        add_text(&hash, meaning.monitors[i].after);
        add_who(&hash, &meaning.monitors[i].user);
        add_bytes(&hash, &meaning.monitors[i].unit, sizeof(struct monitor_unit));
    }
    add_number(&hash, meaning.exempt_count);
    for (size_t i = 0; i < meaning.exempt_count; i++)
        add_who(&hash, &meaning.exempt[i]);
    add_bytes(&hash, &meaning.reserved, sizeof(meaning.reserved));
    add_bytes(&hash, meaning.settings, sizeof(meaning.settings));
    return hash;
}

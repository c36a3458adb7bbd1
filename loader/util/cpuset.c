#include "util/cpuset.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <ctype.h>
#include <string.h>

#define RECENT_SETS 8

bool cpuset_has(const struct cpuset *set, unsigned cpu)
{
    return cpu < MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

void cpuset_add(struct cpuset *set, unsigned cpu)
{
    set->words[cpu / 64] |= 1ULL << (cpu % 64);
}

void cpuset_remove(struct cpuset *set, unsigned cpu)
{
    set->words[cpu / 64] &= ~(1ULL << (cpu % 64));
}

unsigned cpuset_next(const struct cpuset *set, unsigned cpu)
{
    for (; cpu < MAX_CPUS; cpu = (cpu | 63) + 1) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

        if (rest)
            return cpu + (unsigned)__builtin_ctzll(rest);
    }
    return MAX_CPUS;
}

unsigned cpuset_limit(const struct cpuset *set)
{
    unsigned limit = 0;

    FOR_EACH_CPU (cpu, set)
        limit = cpu + 1;
    return limit;
}

unsigned cpuset_count(const struct cpuset *set)
{
    unsigned count = 0;

    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += (unsigned)__builtin_popcountll(set->words[i]);
    return count;
}

bool cpuset_is_empty(const struct cpuset *set)
{
    return cpuset_next(set, 0) == MAX_CPUS;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

struct cpuset cpuset_all(void)
{
    struct cpuset set;

    memset(&set, 0xff, sizeof(set));
    return set;
}

struct cpuset cpuset_union(const struct cpuset *a, const struct cpuset *b)
{
    struct cpuset set = *a;

    for (size_t i = 0; i < COUNT_OF(set.words); i++)
        set.words[i] |= b->words[i];
    return set;
}

struct cpuset cpuset_difference(const struct cpuset *a, const struct cpuset *b)
{
    struct cpuset set = *a;

    for (size_t i = 0; i < COUNT_OF(set.words); i++)
        set.words[i] &= ~b->words[i];
    return set;
}

struct cpuset cpuset_intersection(const struct cpuset *a, const struct cpuset *b)
{
    struct cpuset only_a = cpuset_difference(a, b);

    return cpuset_difference(a, &only_a);
}

/* Equal sets mostly come close together, so only the latest few are searched. */
uint32_t cpuset_store(struct cpuset_pool *pool, const struct cpuset *set)
{
    for (size_t back = 1; back <= pool->count && back <= RECENT_SETS; back++) {
        if (cpuset_equal(&pool->sets[pool->count - back], set))
            return (uint32_t)(pool->count - back);
    }
    *APPEND(pool->sets, pool->count) = *set;
    return (uint32_t)pool->count - 1;
}

static int parse_cpu(const char **text, unsigned *cpu)
{
    const char *digits = *text + strspn(*text, " \t");
    char *end;

    if (!isdigit((unsigned char)*digits))
        return -EINVAL;
    unsigned long number = strtoul(digits, &end, 10);
    if (number >= MAX_CPUS)
        return -ERANGE;
    *cpu = (unsigned)number;
    *text = end + strspn(end, " \t\n");
    return 0;
}

int cpuset_parse(const char *text, struct cpuset *set)
{
    struct cpuset parsed = {0};

    for (;; text++) {
        unsigned first = 0;
        int error = parse_cpu(&text, &first);
        unsigned last = first;

        if (!error && *text == '-') {
            text++;
            error = parse_cpu(&text, &last);
        }
        if (error)
            return error;
        if (last < first || (*text && *text != ','))
            return -EINVAL;
        while (first <= last)
            cpuset_add(&parsed, first++);
        if (!*text)
            break;
    }
    *set = parsed;
    return 0;
}

char *cpuset_format(const struct cpuset *set)
{
    char *text = xcalloc(cpuset_count(set) + 1, sizeof("4095"));
    char *end = text;

    FOR_EACH_CPU (cpu, set) {
        if (cpu == 0 || !cpuset_has(set, cpu - 1))
            end += sprintf(end, "%s%u", end == text ? "" : ",", cpu);
        else if (!cpuset_has(set, cpu + 1))
            end += sprintf(end, "-%u", cpu);
    }
    return text;
}

int cpuset_read(const char *name, struct cpuset *set)
{
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/%s", name);
    AUTO_FREE char *text = file_first_line(path);

    if (!text)
        return system_failure("cannot read %s", path);
    if (cpuset_parse(text, set))
        return failure(-ERANGE, "%s is not a list of CPUs below %d", path, MAX_CPUS);
    return 0;
}

/* A plan as a file: a header, then its arrays as they lie in memory. Only root writes these. */
#include "compile/plan.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

PINNED_SIZE(struct plan_rule, 40);
PINNED_SIZE(struct plan_ruleset, 8);
PINNED_SIZE(struct plan_binding, 600);
PINNED_SIZE(struct plan_monitor, 144);
PINNED_SIZE(struct plan_kept, 16);

#define MAGIC "msrgate"
#define ARRAY_COUNT 7
#define MAX_ELEMENTS (1U << 26)

struct file_header {
    char magic[sizeof(MAGIC)];
    uint32_t layout;
    uint32_t counts[ARRAY_COUNT];
    char cpu_id[sizeof((struct plan){0}.cpu_id)];
    char source[sizeof((struct plan){0}.source)];
};
PINNED_SIZE(struct file_header, 1128);

static const struct array {
    size_t pointer_at, count_at, element_size;
} arrays[ARRAY_COUNT] = {
#define ARRAY(pointer, count)                                         \
    {                                                                 \
        offsetof(struct plan, pointer), offsetof(struct plan, count), \
            sizeof(__typeof__(*(struct plan){0}.pointer))             \
    }
    ARRAY(rules, rule_count),       ARRAY(bounds, bound_count),     ARRAY(rulesets, ruleset_count),
    ARRAY(bindings, binding_count), ARRAY(monitors, monitor_count), ARRAY(kept, kept_count),
    ARRAY(text, text_size),
};

int plan_save(const struct plan *plan, const char *path, unsigned mode)
{
    struct file_header header = {.magic = MAGIC, .layout = MSRGATE_LAYOUT};
    size_t size = sizeof(header);

    memcpy(header.cpu_id, plan->cpu_id, sizeof(header.cpu_id));
    memcpy(header.source, plan->source, sizeof(header.source));
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        header.counts[i] = (uint32_t) * (const size_t *)((const char *)plan + arrays[i].count_at);
        size += header.counts[i] * arrays[i].element_size;
    }
    AUTO_FREE char *content = xcalloc(size, 1);
    char *end = mempcpy(content, &header, sizeof(header));
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        if (header.counts[i])
            end = mempcpy(end, *(void *const *)((const char *)plan + arrays[i].pointer_at),
                          header.counts[i] * arrays[i].element_size);
    }
    return file_replace(path, content, size, mode);
}

static bool read_arrays(FILE *stream, const struct file_header *header, struct plan *plan)
{
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        size_t count = header->counts[i];
        if (count > MAX_ELEMENTS)
            return false;
        /* APPEND counts on room up to the next power of two. */
        void *elements = count ? xcalloc(2 * count, arrays[i].element_size) : NULL;

        *(void **)((char *)plan + arrays[i].pointer_at) = elements;
        *(size_t *)((char *)plan + arrays[i].count_at) = count;
        if (count && fread(elements, arrays[i].element_size, count, stream) != count)
            return false;
    }
    return fgetc(stream) == EOF;
}

int plan_load(const char *path, struct plan *plan)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    struct file_header header;
    struct plan loaded = {0};

    if (!stream)
        return errno == ENOENT ? -ENOENT : system_failure("cannot read %s", path);
    if (fread(&header, sizeof(header), 1, stream) != 1 ||
        memcmp(header.magic, MAGIC, sizeof(MAGIC)) != 0)
        return failure(-EINVAL, "%s is not a plan of msrgate's", path);
    if (header.layout != MSRGATE_LAYOUT)
        return failure(-EPROTO, "%s has layout %u, and this msrgate knows layout %d", path,
                       header.layout, MSRGATE_LAYOUT);
    if (!read_arrays(stream, &header, &loaded)) {
        plan_free(&loaded);
        return failure(-EINVAL, "%s is damaged", path);
    }
    memcpy(loaded.cpu_id, header.cpu_id, sizeof(loaded.cpu_id) - 1);
    memcpy(loaded.source, header.source, sizeof(loaded.source) - 1);
    *plan = loaded;
    return 0;
}

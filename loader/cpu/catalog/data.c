#include "cpu/catalog/data.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"

#include <string.h>

#define EMBED(name)                               \
    __asm__(".pushsection .rodata\n"              \
            "embedded_" #name ":\n"               \
            ".incbin \"policy/" #name ".yaml\"\n" \
            ".byte 0\n"                           \
            ".popsection");                       \
    extern const char embedded_##name[] __attribute__((visibility("hidden")))

EMBED(features);
EMBED(registers);
EMBED(uncore);
EMBED(models);
EMBED(profiles);
EMBED(dangerous);

static const struct {
    const char *path, *text;
} files[DATA_FILES] = {
    [DATA_FEATURES] = {"policy/features.yaml", embedded_features},
    [DATA_REGISTERS] = {"policy/registers.yaml", embedded_registers},
    [DATA_UNCORE] = {"policy/uncore.yaml", embedded_uncore},
    [DATA_MODELS] = {"policy/models.yaml", embedded_models},
    [DATA_PROFILES] = {"policy/profiles.yaml", embedded_profiles},
    [DATA_DANGEROUS] = {"policy/dangerous.yaml", embedded_dangerous},
};

static struct reader reader;

static void stop_after_fault(void)
{
    if (reader.status)
        exit(1);
}

const struct node *data_open(enum data_file file)
{
    static struct node trees[DATA_FILES];

    reader.path = files[file].path;
    reader.status =
        tree_parse(reader.path, files[file].text, strlen(files[file].text), &trees[file]);
    stop_after_fault();
    return &trees[file];
}

void data_fault(const struct node *node, const char *problem, const char *subject)
{
    report_at(reader.path, node->line, "error", "%s '%s'", problem, subject);
    exit(1);
}

void data_keys(const struct node *map, const char *const *keys)
{
    field_map(&reader, map, "an entry", keys);
    stop_after_fault();
}

const struct node *data_required(const struct node *map, const char *key)
{
    const struct node *member = field_required(&reader, map, key);

    stop_after_fault();
    return member;
}

const struct node *data_optional(const struct node *map, const char *key)
{
    static const struct node empty = {.kind = NODE_LIST};
    const struct node *member = node_member(map, key);

    return member ? member : &empty;
}

const char *data_text(const struct node *node)
{
    const char *text = field_text(&reader, node);

    stop_after_fault();
    return text;
}

const char *data_text_at(const struct node *map, const char *key)
{
    return data_text(node_member(map, key));
}

uint64_t data_number(const struct node *node, uint64_t max)
{
    uint64_t number = 0;

    field_number(&reader, node, max, &number);
    stop_after_fault();
    return number;
}

uint32_t data_number_at(const struct node *map, const char *key, uint32_t otherwise)
{
    const struct node *member = node_member(map, key);

    return member ? (uint32_t)data_number(member, UINT32_MAX) : otherwise;
}

unsigned data_choice(const struct node *map, const char *key, const char *const *words)
{
    unsigned index = 0;

    field_word(&reader, node_member(map, key), words, &index);
    stop_after_fault();
    return index;
}

bool data_flag(const struct node *map, const char *key)
{
    return data_choice(map, key, WORDS("false", "true"));
}

void data_range(const struct node *node, uint32_t max, uint32_t *first, uint32_t *last)
{
    AUTO_FREE char *text = xstrdup(data_text(node));
    char *dash = strchr(text, '-');
    uint64_t low = 0, high = 0;

    if (dash)
        *dash = '\0';
    if (parse_number(text, max, &low) || parse_number(dash ? dash + 1 : text, max, &high) ||
        low > high)
        data_fault(node, "bad range", node->text);
    *first = (uint32_t)low;
    *last = (uint32_t)high;
}

uint64_t data_bits_at(const struct node *map, const char *key, uint64_t otherwise)
{
    const struct node *ranges = node_member(map, key);
    uint64_t mask = 0;

    if (!ranges)
        return otherwise;
    FOR_EACH_ITEM (range, ranges) {
        uint32_t low, high;

        data_range(range, 63, &low, &high);
        mask |= bit_range(low, high);
    }
    return mask;
}

feature_set data_features(const struct catalog *catalog, const struct node *names)
{
    feature_set set = 0;

    FOR_EACH_ITEM (item, names) {
        const char *name = data_text(item);
        size_t i = 0;

        while (i < catalog->feature_count && strcmp(catalog->features[i].name, name) != 0)
            i++;
        if (i == catalog->feature_count)
            data_fault(item, "unknown feature", name);
        set |= catalog->features[i].members;
    }
    return set;
}

struct condition data_condition(const struct catalog *catalog, const struct node *map)
{
    return (struct condition){data_features(catalog, data_optional(map, "needs")),
                              data_features(catalog, data_optional(map, "unless"))};
}

const struct register_type *data_register(const struct catalog *catalog, const struct node *where,
                                          const char *name)
{
    for (size_t i = 0; i < catalog->type_count; i++) {
        if (strcmp(catalog->types[i].name, name) == 0)
            return &catalog->types[i];
    }
    data_fault(where, "unknown register", name);
}

/* policy/profiles.yaml. */
#include "cpu/catalog/data.h"
#include "cpu/catalog/load.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"

#include <fnmatch.h>
#include <string.h>

static struct profile_entry *entry_for(struct profile *profile, const struct register_type *type)
{
    for (size_t i = 0; i < profile->entry_count; i++) {
        if (profile->entries[i].type == type)
            return &profile->entries[i];
    }
    struct profile_entry *entry = APPEND(profile->entries, profile->entry_count);

    entry->type = type;
    return entry;
}

/* Within one profile a register has one rule. Its writable fields are those of the profile itself
 * and of every profile that it includes. */
static void merge_entry(struct profile *profile, const struct profile_entry *addition,
                        const struct node *where)
{
    struct profile_entry *entry = entry_for(profile, addition->type);

    if (!entry->writable)
        *entry = *addition;
    else if (addition->writable &&
             (entry->keep != addition->keep || entry->bound_count || addition->bound_count))
        data_fault(where, "conflicting rules for", entry->type->name);
    entry->fields |= addition->fields;
}

/* One bit for each field whose name matches the shell pattern. */
static uint64_t fields_matching(const struct register_type *type, const struct node *where,
                                const char *pattern)
{
    uint64_t fields = 0;

    for (size_t i = 0; i < type->field_count; i++) {
        if (fnmatch(pattern, type->fields[i].name, 0) == 0)
            fields |= 1ULL << i;
    }
    if (!fields)
        data_fault(where, "unknown field", pattern);
    return fields;
}

static uint64_t mask_of(const struct register_type *type, const struct node *where,
                        const char *name)
{
    return type->fields[__builtin_ctzll(fields_matching(type, where, name))].mask;
}

/* "REGISTER.FIELD" or "REGISTER.FIELD/DIVISOR" */
static struct reported_field read_reported(const struct catalog *catalog, const struct node *node)
{
    AUTO_FREE char *copy = xstrdup(data_text(node));
    char *rest = copy;
    const char *name = strsep(&rest, "."), *field = strsep(&rest, "/");
    uint64_t divisor = 1;

    if (!field || (rest && parse_number(rest, UINT32_MAX, &divisor)) || !divisor)
        data_fault(node, "expected REGISTER.FIELD or REGISTER.FIELD/DIVISOR, not", node->text);
    const struct register_type *type = data_register(catalog, node, name);

    return (struct reported_field){type->msr, (uint32_t)divisor, mask_of(type, node, field)};
}

/* One field, or a list of a field and its fallbacks. */
static struct reported_limit read_limit(const struct catalog *catalog, const struct node *bound,
                                        const char *key)
{
    const struct node *fields = data_optional(bound, key);
    struct reported_limit limit = {0};
    size_t fallbacks = 0;

    if (fields->count > 1 + MAX_FALLBACKS)
        data_fault(fields, "too many fallbacks for", bound->key);
    FOR_EACH_ITEM (item, fields) {
        if (limit.field.mask)
            limit.fallbacks[fallbacks++] = read_reported(catalog, item);
        else
            limit.field = read_reported(catalog, item);
    }
    return limit;
}

static struct profile_entry read_write(const struct catalog *catalog, const struct node *node)
{
    struct profile_entry entry = {.type = data_register(catalog, node, node->key),
                                  .writable = true};
    const struct node *fields = node->kind == NODE_MAP ? data_required(node, "fields") : node;
    const struct node *bounds = data_optional(node, "bounds");

    if (node->kind == NODE_MAP)
        data_keys(node, WORDS("fields", "keep", "bounds"));
    entry.keep = data_flag(node, "keep");
    FOR_EACH_ITEM (name, fields)
        entry.fields |= fields_matching(entry.type, name, data_text(name));
    if (bounds->count > MAX_BOUNDS)
        data_fault(bounds, "too many bounds on", node->key);
    FOR_EACH_CHILD (bound, bounds) {
        data_keys(bound, WORDS("min", "max"));
        entry.bounds[entry.bound_count++] = (struct profile_bound){
            mask_of(entry.type, bound, bound->key), read_limit(catalog, bound, "min"),
            read_limit(catalog, bound, "max")};
    }
    return entry;
}

static void include(const struct catalog *catalog, struct profile *profile, const struct node *name)
{
    for (size_t i = 0; i < catalog->profile_count; i++) {
        const struct profile *other = &catalog->profiles[i];

        if (strcmp(other->name, data_text(name)) != 0)
            continue;
        for (size_t j = 0; j < other->entry_count; j++)
            merge_entry(profile, &other->entries[j], name);
        return;
    }
    data_fault(name, "no earlier profile is named", data_text(name));
}

/* Every register of the boxes that match: writable in its fields for counting, if it has any. */
static void add_boxes(const struct catalog *catalog, struct profile *profile, const char *pattern,
                      bool thread_filters)
{
    for (size_t i = 0; i < catalog->type_count; i++) {
        const struct register_type *type = &catalog->types[i];

        if (!type->of_box || fnmatch(pattern, type->name, 0) != 0)
            continue;

        struct profile_entry *entry = APPEND(profile->entries, profile->entry_count);

        *entry = (struct profile_entry){.type = type, .writable = type->field_count};
        for (size_t field = 0;
             entry->writable && field <= (thread_filters ? BOX_THREAD : BOX_ALL_THREADS); field++)
            entry->fields |= (uint64_t)(type->fields[field].mask != 0) << field;
        if (entry->writable && !thread_filters)
            entry->must_set = type->fields[BOX_ALL_THREADS].mask;
    }
}

void load_profiles(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_PROFILES);

    FOR_EACH_CHILD (node, root) {
        const struct node *includes = data_optional(node, "include");
        const struct node *reads = data_optional(node, "read");
        const struct node *writes = data_optional(node, "write");
        struct profile profile = {.name = node->key,
                                  .internal = data_flag(node, "internal"),
                                  .reserved = data_flag(node, "reserved"),
                                  .replaceable = data_flag(node, "replaceable")};

        data_keys(node, WORDS("internal", "reserved", "replaceable", "include", "read", "write",
                              "boxes", "thread_filters"));
        if (node_member(node, "boxes"))
            add_boxes(catalog, &profile, data_text_at(node, "boxes"),
                      data_flag(node, "thread_filters"));
        FOR_EACH_ITEM (name, includes)
            include(catalog, &profile, name);
        FOR_EACH_ITEM (name, reads)
            entry_for(&profile, data_register(catalog, name, data_text(name)));
        FOR_EACH_CHILD (write, writes) {
            struct profile_entry entry = read_write(catalog, write);

            merge_entry(&profile, &entry, write);
        }
        *APPEND(catalog->profiles, catalog->profile_count) = profile;
    }
}

/* policy/registers.yaml and policy/dangerous.yaml. */
#include "cpu/catalog/core.h"
#include "cpu/catalog/data.h"
#include "cpu/catalog/load.h"
#include "util/memory.h"
#include "util/order.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_FIELDS 64 /* profile_entry.fields has a bit for each */

static const char *const counter_classes[] = {"none", "general", "fixed", NULL};
static const char *const roles[] = {"none",   "select", "count",    "fixed",
                                    "global", "filter", "overflow", NULL};
static const char *const sharings[] = {"none", "package", "core", "module", "l3", "die", NULL};
static const char *const units[] = {"none", "power", "ratio", NULL};

static struct field read_field(const struct catalog *catalog, const struct node *node)
{
    struct field field = {.name = node->key, .only = UINT32_MAX};
    uint32_t low, high;

    if (node->text) {
        data_range(node, 63, &low, &high);
        field.mask = bit_range(low, high);
        return field;
    }
    data_keys(node, WORDS("bits", "mask", "needs", "unless", "each", "step", "width", "only",
                          "unit", "effect", "danger"));
    const struct node *mask = node_member(node, "mask");

    field.mask = mask ? data_number(mask, UINT64_MAX) : data_bits_at(node, "bits", 0);
    if (!field.mask)
        data_fault(node, "no bits in", node->key);
    field.when = data_condition(catalog, node);
    field.each = data_choice(node, "each", counter_classes);
    field.width = data_choice(node, "width", counter_classes);
    field.step = data_number_at(node, "step", 1);
    field.only = (uint32_t)data_bits_at(node, "only", UINT32_MAX);
    field.unit = data_choice(node, "unit", units);
    field.dangerous = node_member(node, "danger");
    field.effect = data_text_at(node, field.dangerous ? "danger" : "effect");
    return field;
}

/* If `fields` is text, it names an earlier register whose fields this one shares. */
static void read_fields(const struct catalog *catalog, const struct node *node,
                        struct register_type *type)
{
    struct field *fields = NULL;

    if (node->text) {
        const struct register_type *like = data_register(catalog, node, node->text);

        type->fields = like->fields;
        type->field_count = like->field_count;
        return;
    }
    if (node->count > MAX_FIELDS)
        data_fault(node, "too many fields in", type->name);
    FOR_EACH_CHILD (field, node)
        *APPEND(fields, type->field_count) = read_field(catalog, field);
    type->fields = fields;
}

/* `shared_by` is one word (such as core or package), or a map from such words to the features that
 * each needs. */
void load_sharing(const struct catalog *catalog, const struct node *node,
                  struct register_type *type)
{
    const struct node *shared_by = node_member(node, "shared_by");

    if (!shared_by || shared_by->text) {
        type->sharings = (uint8_t)(1U << data_choice(node, "shared_by", sharings));
        return;
    }
    data_keys(shared_by, sharings);
    type->sharings = 0;
    for (unsigned i = 0; i < SHARINGS; i++) {
        const struct node *needs = node_member(shared_by, sharings[i]);

        if (needs) {
            type->sharings |= (uint8_t)(1U << i);
            type->sharing_needs[i] = data_features(catalog, needs);
        }
    }
}

static void read_details(const struct catalog *catalog, const struct node *node,
                         struct register_type *type)
{
    const struct node *fixed_unit = data_optional(node, "fixed_unit");

    data_keys(node,
              WORDS("msr", "needs", "unless", "each", "count", "step", "only", "only_with", "role",
                    "counter", "about_counters", "shared_by", "fixed_unit", "fields"));
    struct condition own = data_condition(catalog, node);

    type->when.needs |= own.needs;
    type->when.unless |= own.unless;
    type->each = data_choice(node, "each", counter_classes);
    type->count = data_number_at(node, "count", 1);
    if (type->count > (type->each == FIXED_COUNTER ? FIXED_COUNTERS : GENERAL_COUNTERS))
        data_fault(node, "too many counters in", type->name);
    type->step = data_number_at(node, "step", 1);
    type->only = (uint32_t)data_bits_at(node, "only", UINT32_MAX);
    type->only_with = data_features(catalog, data_optional(node, "only_with"));
    type->role = data_choice(node, "role", roles);
    type->counter =
        data_number_at(node, "counter", type->each == FIXED_COUNTER ? FIRST_FIXED_COUNTER : 0);
    type->about_counters = data_flag(node, "about_counters");
    load_sharing(catalog, node, type);
    type->fixed_unit = data_features(catalog, data_optional(fixed_unit, "needs"));
    type->unit_exponent = data_number_at(fixed_unit, "exponent", 0);
    read_fields(catalog, data_optional(node, "fields"), type);
}

static void read_group(struct catalog *catalog, const struct node *group)
{
    const struct node *registers = data_required(group, "registers");
    struct condition when = data_condition(catalog, group);

    data_keys(group, WORDS("needs", "unless", "registers"));
    FOR_EACH_CHILD (node, registers) {
        struct register_type type = {.name = node->key, .when = when, .count = 1, .only = 1};

        type.msr =
            (uint32_t)data_number(node->text ? node : data_required(node, "msr"), UINT32_MAX);
        if (!node->text)
            read_details(catalog, node, &type);
        *APPEND(catalog->types, catalog->type_count) = type;
    }
}

/* At one address, registers stay in the order of the file. */
static int by_address(const void *left, const void *right)
{
    const struct known_register *a = left, *b = right;

    return ORDER(a->msr, b->msr) ?: ORDER(a->type, b->type);
}

void load_registers(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_REGISTERS);

    FOR_EACH_CHILD (group, root)
        read_group(catalog, group);
}

void index_registers(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->type_count; i++) {
        const struct register_type *type = &catalog->types[i];

        for (unsigned index = 0; !type->in_table && index < type->count; index++)
            *APPEND(catalog->registers, catalog->register_count) =
                (struct known_register){type->msr + index * type->step, type->first_index + index,
                                        type, numbered_name(type->name, type->first_index + index)};
    }
    qsort(catalog->registers, catalog->register_count, sizeof(*catalog->registers), by_address);
}

static struct danger read_danger(const struct catalog *catalog, const struct node *node)
{
    const struct node *except = node_member(node, "except");
    struct danger danger = {
        .step = data_number_at(node, "step", 1),
        .when = data_condition(catalog, node),
        .read = data_text_at(node, "read"),
        .write = data_text_at(node, "write"),
        .has_exception = except,
    };

    data_keys(node, WORDS("registers", "step", "needs", "unless", "read", "write", "except"));
    if (except) {
        data_keys(except, WORDS("bits", "keep"));
        danger.harmless_bits = data_bits_at(except, "bits", 0);
        danger.harmless_keep = data_flag(except, "keep");
    }
    return danger;
}

static void read_dangers(struct catalog *catalog, const struct node *list, bool are_errors)
{
    FOR_EACH_CHILD (node, list) {
        const struct node *registers = data_required(node, "registers");
        struct danger danger = read_danger(catalog, node);

        danger.is_error = are_errors;
        FOR_EACH_ITEM (item, registers) {
            if (isdigit((unsigned char)*data_text(item)))
                data_range(item, UINT32_MAX, &danger.first, &danger.last);
            else
                danger.first = danger.last = data_register(catalog, item, item->text)->msr;
            *APPEND(catalog->dangers, catalog->danger_count) = danger;
        }
    }
}

void load_dangers(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_DANGEROUS);

    data_keys(root, WORDS("errors", "warnings"));
    read_dangers(catalog, data_required(root, "errors"), true);
    read_dangers(catalog, data_required(root, "warnings"), false);
}

/* policy/uncore.yaml. Each register of a kind of box becomes a series, with one member for each
 * box. */
#include "cpu/catalog/data.h"
#include "cpu/catalog/load.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"

#include <string.h>

#define MAX_OFFSET 0xfff

static const char *const units[] = {"cache",  "ubox", "pcu", "fabric", "umc",
                                    "freeze", "l3",   "rdt", NULL};
/* From ROLE_BOX_PART on. */
static const char *const roles[] = {"part",      "count",     "control",          "control-8",
                                    "select",    "select-31", "select-any",       "freeze-31",
                                    "freeze-63", "freeze-0",  "freeze-unless-29", NULL};

static uint64_t mask_at(const struct node *node, const char *key)
{
    const struct node *mask = node_member(node, key);

    return mask ? data_number(mask, UINT64_MAX) : 0;
}

static void read_masks(const struct node *node, struct register_type *type)
{
    struct field *fields = xcalloc(BOX_FIELDS, sizeof(*fields));

    fields[BOX_COUNTING] = (struct field){.name = "COUNTING", .mask = mask_at(node, "counting")};
    fields[BOX_ALL_THREADS] =
        (struct field){.name = "ALL_THREADS", .mask = mask_at(node, "all_threads")};
    fields[BOX_THREAD] =
        (struct field){.name = "THREAD",
                       .effect = "would single out a core, as the profile uncore-threads allows",
                       .mask = mask_at(node, "thread")};
    fields[BOX_INTERRUPT] = (struct field){
        .name = "OVERFLOW", .effect = "could raise interrupts", .mask = mask_at(node, "interrupt")};
    for (size_t i = 0; i < BOX_FIELDS; i++)
        fields[i].only = UINT32_MAX;
    type->fields = fields;
    type->field_count = node_member(node, "counting") ? BOX_FIELDS : 0;
}

/* `series` has all but what depends on the register. */
static void add_register(struct catalog *catalog, const struct node *node,
                         struct register_type series)
{
    const uint32_t step = data_number_at(node, "step", 1), base = series.msr;
    const char *box = series.name;
    uint32_t first, last;

    data_keys(node, WORDS("at", "step", "role", "counting", "all_threads", "thread", "interrupt"));
    data_range(data_required(node, "at"), MAX_OFFSET, &first, &last);
    if (node_member(node, "role"))
        series.role = ROLE_BOX_PART + data_choice(node, "role", roles);
    if (series.role && last - first >= COUNTERS_PER_BOX)
        data_fault(node, "too many counters in", node->key);
    read_masks(node, &series);
    for (uint32_t index = 0; first + index * step <= last; index++) {
        series.name = first == last ? xasprintf("%s_%s", box, node->key)
                                    : xasprintf("%s_%s%u", box, node->key, index);
        series.msr = base + first + index * step;
        series.index_in_box = (uint8_t)index;
        *APPEND(catalog->types, catalog->type_count) = series;
    }
}

/* The most boxes that there can be. */
static uint32_t read_boxes(struct catalog *catalog, const struct node *kind,
                           struct register_type *series)
{
    const struct node *boxes = node_member(kind, "boxes");

    if (!boxes || boxes->text)
        return data_number_at(kind, "boxes", 1);
    data_keys(boxes, WORDS("most", "msr", "leaf", "bits"));
    *APPEND(catalog->box_counts, catalog->box_count_count) = (struct box_count){
        series->when, data_number_at(boxes, "msr", 0), data_number_at(boxes, "leaf", 0),
        data_bits_at(boxes, "bits", UINT32_MAX)};
    series->counted = (unsigned)catalog->box_count_count;
    return (uint32_t)data_number(data_required(boxes, "most"), MAX_BOXES);
}

/* If `registers` is text, it names a kind of box that has the same. */
static const struct node *registers_of(const struct node *root, const struct node *kind)
{
    const struct node *registers = data_required(kind, "registers");
    const struct node *like = registers->text ? node_member(root, registers->text) : kind;

    if (!like)
        data_fault(registers, "unknown kind of box", registers->text);
    return data_required(like, "registers");
}

static uint32_t first_box_of_run(const struct node *run)
{
    uint64_t box = 0;

    if (parse_number(run->key, MAX_BOXES, &box))
        data_fault(run, "not a box's number:", run->key);
    return (uint32_t)box;
}

static void read_kind(struct catalog *catalog, const struct node *root, const struct node *kind)
{
    const struct node *table = node_member(kind, "table"), *registers = registers_of(root, kind);
    struct register_type series = {.name = kind->key,
                                   .when = data_condition(catalog, kind),
                                   .only = UINT32_MAX,
                                   .about_counters = true,
                                   .of_box = true,
                                   .sharings = 1U << SHARED_BY_PACKAGE};

    data_keys(kind, WORDS("needs", "only_with", "unit", "first_box", "shared_by", "at", "step",
                          "table", "boxes", "registers"));
    series.only_with = data_features(catalog, data_optional(kind, "only_with"));
    series.unit = data_choice(kind, "unit", units);
    series.counter = data_number_at(kind, "first_box", 0);
    series.step = data_number_at(kind, "step", 1);
    if (node_member(kind, "shared_by"))
        load_sharing(catalog, kind, &series);

    const uint32_t most = read_boxes(catalog, kind, &series);

    if (table) {
        series.in_table = true;
        series.table_type = strcmp(data_text(table), "global") == 0
                                ? TABLE_GLOBAL
                                : (uint32_t)data_number(table, UINT16_MAX);
        series.count = most;
        FOR_EACH_CHILD (node, registers)
            add_register(catalog, node, series);
        return;
    }
    const struct node *at = data_required(kind, "at");

    /* `at` is an address, or a map from the first box of each run to its address. */
    for (size_t run = 0; run < (at->text ? 1 : at->count); run++) {
        const struct node *address = at->text ? at : &at->children[run];

        series.msr = (uint32_t)data_number(address, UINT32_MAX);
        series.first_index = at->text ? 0 : first_box_of_run(address);
        series.count =
            (run + 1 < at->count ? first_box_of_run(address + 1) : most) - series.first_index;
        FOR_EACH_CHILD (node, registers)
            add_register(catalog, node, series);
    }
}

void load_uncore(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_UNCORE);

    FOR_EACH_CHILD (kind, root)
        read_kind(catalog, root, kind);
}

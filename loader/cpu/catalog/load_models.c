/* policy/features.yaml and policy/models.yaml. */
#include "cpu/catalog/data.h"
#include "cpu/catalog/load.h"
#include "util/memory.h"

#include <string.h>

static void read_cpuid_test(const struct catalog *catalog, const struct node *node,
                            struct feature *feature)
{
    data_keys(node, WORDS("leaf", "subleaf", "in", "bits", "at_least", "needs", "unless"));
    feature->when = data_condition(catalog, node);
    feature->leaf = (uint32_t)data_number(data_required(node, "leaf"), UINT32_MAX);
    feature->subleaf = data_number_at(node, "subleaf", 0);
    feature->word = data_choice(node, "in", WORDS("eax", "ebx", "ecx", "edx"));
    feature->mask = (uint32_t)data_bits_at(node, "bits", UINT32_MAX);
    feature->at_least = data_number_at(node, "at_least", 1);
}

void load_features(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_FEATURES);
    unsigned bits_used = 0;

    FOR_EACH_CHILD (node, root) {
        struct feature feature = {.name = node->key};

        if (node->kind == NODE_LIST)
            feature.members = data_features(catalog, node);
        else if (bits_used < MAX_FEATURES)
            feature.members = (feature_set)1 << bits_used++;
        else
            data_fault(node, "feature_set has no room for", node->key);
        if (node->kind == NODE_MAP)
            read_cpuid_test(catalog, node, &feature);
        *APPEND(catalog->features, catalog->feature_count) = feature;
    }
}

/* NULL if the key is absent. */
static const struct core_design *design_at(const struct catalog *catalog, const struct node *map,
                                           const char *key)
{
    const char *name = data_text_at(map, key);

    if (!name)
        return NULL;
    for (size_t i = 0; i < catalog->design_count; i++) {
        if (strcmp(catalog->designs[i].name, name) == 0)
            return &catalog->designs[i];
    }
    data_fault(map, "unknown core", name);
}

static struct core_design read_design(const struct catalog *catalog, const struct node *node)
{
    const struct core_design *like = design_at(catalog, node, "like");
    struct core_design design = like ? *like : (struct core_design){0};
    struct core *usual = &design.usual;

    data_keys(node, WORDS("like", "general", "fixed", "width", "usual", "has", "lacks"));
    design.name = node->key;
    design.has &= ~data_features(catalog, data_optional(node, "lacks"));
    design.has |= data_features(catalog, data_optional(node, "has"));
    usual->features |= data_features(catalog, data_optional(node, "usual"));
    usual->general = (uint32_t)data_bits_at(node, "general", usual->general);
    usual->fixed = (uint32_t)data_bits_at(node, "fixed", usual->fixed);
    usual->general_width = usual->fixed_width = data_number_at(node, "width", usual->general_width);
    return design;
}

/* The core as earlier releases knew it, from the key `added`. `added: all` means that they treated
 * the model like the vendor's unknown models. */
static struct core read_released(const struct catalog *catalog, const struct vendor *vendor,
                                 const struct node *added)
{
    struct core core = {.features = ~(feature_set)0, .general = UINT32_MAX, .fixed = UINT32_MAX};

    FOR_EACH_ITEM (item, added) {
        if (strcmp(data_text(item), "all") == 0) {
            core.features &= vendor->has | vendor->unknown_core->usual.features;
            core.general = vendor->unknown_core->usual.general;
            core.fixed = vendor->unknown_core->usual.fixed;
        } else {
            core.features &= ~data_features(catalog, item);
        }
    }
    return core;
}

static void read_model(struct catalog *catalog, const struct vendor *vendor,
                       const struct node *node)
{
    struct model *model = APPEND(catalog->models, catalog->model_count);
    const struct node *numbers = data_required(node, "models");

    data_keys(node, WORDS("family", "models", "core", "efficiency_core", "has", "usual", "lacks",
                          "added"));
    data_required(node, "core");
    model->name = node->key;
    model->vendor = vendor->name;
    model->family = (unsigned)data_number(data_required(node, "family"), UINT16_MAX);
    model->has = data_features(catalog, data_optional(node, "has"));
    model->usual = data_features(catalog, data_optional(node, "usual"));
    model->lacks = data_features(catalog, data_optional(node, "lacks"));
    model->released = read_released(catalog, vendor, data_optional(node, "added"));
    model->core = design_at(catalog, node, "core");
    model->efficiency_core = design_at(catalog, node, "efficiency_core");
    FOR_EACH_ITEM (range, numbers) {
        uint32_t first, last;

        data_range(range, COUNT_OF(model->numbers) - 1, &first, &last);
        while (first <= last)
            model->numbers[first++] = true;
    }
}

void load_models(struct catalog *catalog)
{
    const struct node *root = data_open(DATA_MODELS);
    const struct node *designs = data_required(root, "cores");
    const struct node *vendors = data_required(root, "vendors");

    FOR_EACH_CHILD (node, designs) {
        struct core_design design = read_design(catalog, node);

        *APPEND(catalog->designs, catalog->design_count) = design;
    }
    FOR_EACH_CHILD (node, vendors) {
        struct vendor *vendor = APPEND(catalog->vendors, catalog->vendor_count);
        const struct node *models = data_required(node, "models");

        data_keys(node, WORDS("has", "unknown_core", "models"));
        data_required(node, "unknown_core");
        vendor->name = node->key;
        vendor->has = data_features(catalog, data_required(node, "has"));
        vendor->unknown_core = design_at(catalog, node, "unknown_core");
        FOR_EACH_CHILD (model, models)
            read_model(catalog, vendor, model);
    }
}

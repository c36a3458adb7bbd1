#include "cpu/catalog/catalog.h"

#include "cpu/catalog/data.h"
#include "cpu/catalog/load.h"
#include "util/cleanup.h"
#include "util/suggest.h"

#include <string.h>

const struct catalog *catalog_get(void)
{
    static struct catalog catalog;

    if (!catalog.features) {
        load_features(&catalog);
        load_registers(&catalog);
        load_uncore(&catalog);
        index_registers(&catalog);
        load_models(&catalog);
        load_profiles(&catalog);
        load_dangers(&catalog);
    }
    return &catalog;
}

feature_set feature_named(const char *name)
{
    return data_features(catalog_get(), &(struct node){.text = (char *)name});
}

static const char *skip_prefix(const char *name, const char *prefix)
{
    return strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

const char *bare_name(const char *name)
{
    return skip_prefix(skip_prefix(name, "MSR_"), "IA32_");
}

const struct known_register *register_named(const char *name)
{
    const struct catalog *catalog = catalog_get();
    const char *wanted = bare_name(name);

    for (size_t i = 0; i < catalog->register_count; i++) {
        if (strcasecmp(bare_name(catalog->registers[i].name), wanted) == 0)
            return &catalog->registers[i];
    }
    return NULL;
}

const struct known_register *find_register(const char *name, struct place place)
{
    const struct catalog *catalog = catalog_get();
    const struct known_register *reg = register_named(name);
    struct suggestion suggestion = {.typo = name};

    if (reg)
        return reg;
    for (size_t i = 0; i < catalog->register_count; i++) {
        suggestion_offer(&suggestion, catalog->registers[i].name);
        suggestion_offer(&suggestion, bare_name(catalog->registers[i].name));
    }
    AUTO_FREE char *hint = suggestion_hint(&suggestion);

    report_at(place.file, place.line, "error", "unknown register '%.64s'%s", name, hint);
    return NULL;
}

/* Each of these parses one file, and may use what those above it have parsed. */
#pragma once

#include "cpu/catalog/schema.h"

void load_features(struct catalog *catalog);
void load_registers(struct catalog *catalog);
void load_uncore(struct catalog *catalog);
void load_models(struct catalog *catalog);
void load_profiles(struct catalog *catalog);
void load_dangers(struct catalog *catalog);

/* After the registers and the uncore: lists every address of every type. */
void index_registers(struct catalog *catalog);
struct node;
/* From the key `shared_by`. */
void load_sharing(const struct catalog *catalog, const struct node *node,
                  struct register_type *type);

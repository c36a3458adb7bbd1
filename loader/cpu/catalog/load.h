/* Each of these parses one file, and may use what those above it have parsed. */
#pragma once

#include "cpu/catalog/schema.h"

void load_features(struct catalog *catalog);
void load_registers(struct catalog *catalog);
void load_models(struct catalog *catalog);
void load_profiles(struct catalog *catalog);
void load_dangers(struct catalog *catalog);

/* Reading values from the files under policy/. Those files are built into the program, so the first
 * fault ends the process. policy/field.h, which reads a site's policy, goes on after a fault. */
#pragma once

#include "cpu/catalog/schema.h"
#include "policy/field.h"

enum data_file {
    DATA_FEATURES,
    DATA_REGISTERS,
    DATA_UNCORE,
    DATA_MODELS,
    DATA_PROFILES,
    DATA_DANGEROUS,
    DATA_FILES,
};

/* The tree lasts as long as the process. Later faults are reported under this file's name. */
const struct node *data_open(enum data_file file);
_Noreturn void data_fault(const struct node *node, const char *problem, const char *subject);

/* Refuses other keys than these. */
void data_keys(const struct node *map, const char *const *keys);
const struct node *data_required(const struct node *map, const char *key);
/* The member, or an empty list. */
const struct node *data_optional(const struct node *map, const char *key);
const char *data_text(const struct node *node);
/* NULL if the key is absent. */
const char *data_text_at(const struct node *map, const char *key);
uint64_t data_number(const struct node *node, uint64_t max);
uint32_t data_number_at(const struct node *map, const char *key, uint32_t otherwise);
/* The position of the key's value among the words, which end with NULL; 0 if it is absent. */
unsigned data_choice(const struct node *map, const char *key, const char *const *words);
bool data_flag(const struct node *map, const char *key);
/* "7" or "0x10-0x1f" */
void data_range(const struct node *node, uint32_t max, uint32_t *first, uint32_t *last);
/* A range, or a list of them, as a mask. */
uint64_t data_bits_at(const struct node *map, const char *key, uint64_t otherwise);

/* Iterates over a list. A node that is not a list is treated as a list of one. */
#define FOR_EACH_ITEM(item, parent)                                                                \
    for (const struct node *(item) = (parent)->text ? (parent) : (parent)->children,               \
                           *end = (item) ? (item) + ((parent)->text ? 1 : (parent)->count) : NULL; \
         (item) != end; (item)++)

feature_set data_features(const struct catalog *catalog, const struct node *names);
/* From the keys `needs` and `unless`. */
struct condition data_condition(const struct catalog *catalog, const struct node *map);
const struct register_type *data_register(const struct catalog *catalog, const struct node *where,
                                          const char *name);

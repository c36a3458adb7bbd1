/* Finds the positions in an array whose elements have a given hash. The caller owns the array, and
 * compares the candidates. Start with {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_index {
    struct hash_slot *slots;
    size_t capacity, count;
};

/* Extends a hash, which starts at 0, by one number. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t number)
{
    hash = (hash + number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t hash_text(const char *text);

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t position);
/* Gives the next candidate, or returns false. *cursor starts at 0. */
bool hash_index_next(const struct hash_index *index, uint64_t hash, size_t *cursor,
                     uint32_t *position);
void hash_index_free(struct hash_index *index);

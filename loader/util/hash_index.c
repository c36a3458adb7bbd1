/* Open addressing, in a table that is at most half full. */
#include "util/hash_index.h"

#include "util/memory.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64

struct hash_slot {
    uint64_t hash;
    uint32_t position;
    bool used;
};

uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;

    for (; *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash;
}

static void insert(struct hash_index *index, struct hash_slot slot)
{
    size_t at = slot.hash % index->capacity;

    while (index->slots[at].used)
        at = (at + 1) % index->capacity;
    index->slots[at] = slot;
}

static void grow(struct hash_index *index)
{
    const struct hash_index old = *index;

    index->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    index->slots = xcalloc(index->capacity, sizeof(*index->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].used)
            insert(index, old.slots[i]);
    }
    free(old.slots);
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t position)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    insert(index, (struct hash_slot){hash, position, true});
    index->count++;
}

bool hash_index_next(const struct hash_index *index, uint64_t hash, size_t *cursor,
                     uint32_t *position)
{
    while (index->capacity) {
        const struct hash_slot *slot = &index->slots[(hash + (*cursor)++) % index->capacity];

        if (!slot->used)
            break;
        if (slot->hash == hash) {
            *position = slot->position;
            return true;
        }
    }
    return false;
}

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

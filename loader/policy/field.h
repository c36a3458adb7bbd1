/* Typed values out of YAML nodes. A fault is reported and noted, and reading goes on, so that one
 * run shows them all. Each reader returns whether it stored a value; for a NULL node, which stands
 * for a key that was left out, it stores none and says nothing. */
#pragma once

#include "policy/yaml.h"
#include "util/report.h"

#include <stdbool.h>
#include <stdint.h>

struct reader {
    const char *path;
    int status; /* BAD_INPUT after any fault */
};

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-_"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Reports at the node's line, after its key if it has one. Returns false. */
bool field_fault(struct reader *reader, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3);
/* Whether the node is a map; `what` names it, as in "a grant". Reports keys not among `keys`. */
bool field_map(struct reader *reader, const struct node *node, const char *what,
               const char *const *keys);
/* The member, whose absence is a fault. */
const struct node *field_required(struct reader *reader, const struct node *map, const char *key);
/* The node as a list to iterate over. An absent or empty value is an empty list, and one word is a
 * list of one. */
struct node field_list(struct reader *reader, const struct node *node, size_t max);

/* NULL unless the node holds text. */
const char *field_text(struct reader *reader, const struct node *node);
bool field_number(struct reader *reader, const struct node *node, uint64_t max, uint64_t *number);
/* Stores the position in `words`. */
bool field_word(struct reader *reader, const struct node *node, const char *const *words,
                unsigned *index);
bool field_flag(struct reader *reader, const struct node *node, bool *flag);
/* A copy of the name or number of a user or group, or NULL. */
char *field_account(struct reader *reader, const struct node *node);
/* Whether the node holds text that is meant as a name rather than a number. */
bool field_is_name(const struct node *node);
/* Whether the node holds a name that the site may give to a monitor or a profile. */
bool field_check_name(struct reader *reader, const struct node *node, size_t max);

struct unit {
    const char *symbol; /* NULL ends a table */
    uint64_t scale;     /* how many of the smallest unit it holds */
    unsigned kind;      /* for the caller's own use */
};

/* Reads "62.5W" exactly, in the smallest unit. Returns the unit that was used, or NULL. */
const struct unit *field_quantity(struct reader *reader, const struct node *node,
                                  const struct unit *units, uint64_t *amount);

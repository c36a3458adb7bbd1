/* A strict subset of YAML as a tree: one document of maps, lists and text, with line numbers.
 * Anchors, aliases, tags and duplicate keys are refused, so a file means what it appears to. */
#pragma once

#include <stddef.h>

#define MAX_YAML_BYTES (64U << 20)
#define MAX_YAML_NODES (4U << 20)
#define MAX_YAML_DEPTH 16

enum node_kind {
    NODE_TEXT, /* numbers and booleans too; a missing value and an empty file are "" */
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    unsigned line;         /* for a member of a map, the line of its key */
    char *key;             /* NULL unless a member of a map */
    char *text;            /* NULL unless NODE_TEXT */
    struct node *children; /* items or members, in the file's order */
    size_t count;
};

#define FOR_EACH_CHILD(child, parent)                     \
    for (const struct node *(child) = (parent)->children; \
         (child) && (child) != (parent)->children + (parent)->count; (child)++)

/* Reports a fault under `path` and returns BAD_INPUT, leaving *root untouched. */
int tree_parse(const char *path, const char *data, size_t size, struct node *root);
/* The same for one of several files that share MAX_YAML_NODES. Adds its values to *node_count. */
int tree_parse_counted(const char *path, const char *data, size_t size, size_t *node_count,
                       struct node *root);
void tree_free(struct node *root);

/* The member with this key in any letter case. NULL if absent, or if `map` is NULL or no map. */
const struct node *node_member(const struct node *map, const char *key);

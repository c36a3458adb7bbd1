#include "policy/yaml.h"

#include "policy/text.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <string.h>
#include <strings.h>
#include <yaml.h>

struct builder {
    const char *path;
    const char *text;
    yaml_parser_t parser;
    yaml_event_t event; /* the one being looked at */
    size_t node_count;
    int duplicates; /* BAD_INPUT after a duplicate key; parsing goes on, to report the others */
};

static unsigned event_line(const struct builder *builder)
{
    return (unsigned)builder->event.start_mark.line + 1;
}

static int report_syntax(const struct builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    unsigned line = (unsigned)parser->problem_mark.line + 1;

    if (parser->error == YAML_MEMORY_ERROR)
        return failure(-ENOMEM, "out of memory");
    if (parser->error == YAML_READER_ERROR)
        return error_at(builder->path, text_line_at(builder->text, parser->problem_offset),
                        "%s; save the file as UTF-8 text", parser->problem);
    if (!parser->context)
        return error_at(builder->path, line, "%s", parser->problem);
    return error_at(builder->path, line, "%s %s that starts on line %zu", parser->problem,
                    parser->context, parser->context_mark.line + 1);
}

static int advance(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    return yaml_parser_parse(&builder->parser, &builder->event) ? 0 : report_syntax(builder);
}

static int refuse_marks(const struct builder *builder, const void *anchor, const void *tag)
{
    if (anchor)
        return error_at(builder->path, event_line(builder),
                        "anchors and aliases are not allowed; write the value out, and put a "
                        "pattern that starts with * in quotes");
    if (tag)
        return error_at(builder->path, event_line(builder), "tags are not allowed");
    return 0;
}

static int take_text(const struct builder *builder, char **text)
{
    const yaml_event_t *event = &builder->event;
    const char *value = (const char *)event->data.scalar.value;
    int status = refuse_marks(builder, event->data.scalar.anchor, event->data.scalar.tag);

    if (status)
        return status;
    if (strlen(value) != event->data.scalar.length)
        return error_at(builder->path, event_line(builder), "text may not hold a NUL");
    *text = xstrdup(value);
    return 0;
}

static int by_key_then_line(const void *left, const void *right)
{
    const struct node *a = left, *b = right;

    return strcasecmp(a->key, b->key) ?: ORDER(a->line, b->line);
}

static void report_duplicates(struct builder *builder, const struct node *map)
{
    if (map->count < 2)
        return;
    AUTO_FREE struct node *sorted = xcalloc(map->count, sizeof(*sorted));

    memcpy(sorted, map->children, map->count * sizeof(*sorted));
    qsort(sorted, map->count, sizeof(*sorted), by_key_then_line);
    for (size_t i = 1; i < map->count; i++)
        if (strcasecmp(sorted[i - 1].key, sorted[i].key) == 0)
            builder->duplicates =
                error_at(builder->path, sorted[i].line, "duplicate key '%.64s', already on line %u",
                         sorted[i].key, sorted[i - 1].line);
}

static int build_node(struct builder *builder, unsigned depth, struct node *node);

static int take_key(struct builder *builder, struct node *member)
{
    int status;

    if (builder->event.type != YAML_SCALAR_EVENT)
        return error_at(builder->path, event_line(builder), "a key must be plain text");
    status = take_text(builder, &member->key);
    return status ? status : advance(builder);
}

static int build_children(struct builder *builder, unsigned depth, struct node *parent)
{
    if (depth >= MAX_YAML_DEPTH)
        return error_at(builder->path, event_line(builder), "nested deeper than %d levels",
                        MAX_YAML_DEPTH);
    for (;;) {
        int status = advance(builder);

        if (status)
            return status;
        if (builder->event.type == YAML_MAPPING_END_EVENT)
            report_duplicates(builder, parent);
        if (builder->event.type == YAML_MAPPING_END_EVENT ||
            builder->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;

        struct node *child = APPEND(parent->children, parent->count);

        child->line = event_line(builder);
        if (parent->kind == NODE_MAP)
            status = take_key(builder, child);
        if (!status)
            status = build_node(builder, depth + 1, child);
        if (status)
            return status;
    }
}

static int build_node(struct builder *builder, unsigned depth, struct node *node)
{
    const yaml_event_t *event = &builder->event;
    int status;

    if (++builder->node_count > MAX_YAML_NODES)
        return error_at(builder->path, event_line(builder), "more than %u values", MAX_YAML_NODES);
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return take_text(builder, &node->text);
    case YAML_SEQUENCE_START_EVENT:
        node->kind = NODE_LIST;
        status = refuse_marks(builder, event->data.sequence_start.anchor,
                              event->data.sequence_start.tag);
        break;
    case YAML_MAPPING_START_EVENT:
        node->kind = NODE_MAP;
        status =
            refuse_marks(builder, event->data.mapping_start.anchor, event->data.mapping_start.tag);
        break;
    default:
        return refuse_marks(builder, event->data.alias.anchor, NULL);
    }
    return status ? status : build_children(builder, depth, node);
}

static int advance_twice(struct builder *builder)
{
    int status = advance(builder);

    return status ? status : advance(builder);
}

static int build_document(struct builder *builder, struct node *root)
{
    int status = advance_twice(builder);

    root->line = 1;
    if (status)
        return status;
    if (builder->event.type == YAML_STREAM_END_EVENT) {
        root->text = xstrdup("");
        return 0;
    }
    status = advance(builder);
    if (status)
        return status;
    root->line = event_line(builder);
    status = build_node(builder, 0, root);
    if (!status)
        status = advance_twice(builder);
    if (!status && builder->event.type != YAML_STREAM_END_EVENT)
        return error_at(builder->path, event_line(builder), "only one document is allowed");
    return status ? status : builder->duplicates;
}

int tree_parse(const char *path, const char *data, size_t size, struct node *root)
{
    return tree_parse_counted(path, data, size, &(size_t){0}, root);
}

int tree_parse_counted(const char *path, const char *data, size_t size, size_t *node_count,
                       struct node *root)
{
    struct builder builder = {.path = path, .node_count = *node_count};
    AUTO_FREE char *text = NULL;
    struct node built = {0};
    int status;

    if (text_decode(path, data, size, &text) || text_expand_tabs(path, &text))
        return BAD_INPUT;
    builder.text = text;
    if (!yaml_parser_initialize(&builder.parser))
        return failure(-ENOMEM, "out of memory");
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)text, strlen(text));
    status = build_document(&builder, &built);
    *node_count = builder.node_count;
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    if (status)
        tree_free(&built);
    else
        *root = built;
    return status;
}

void tree_free(struct node *root)
{
    for (size_t i = 0; i < root->count; i++)
        tree_free(&root->children[i]);
    free(root->children);
    free(root->key);
    free(root->text);
    *root = (struct node){0};
}

const struct node *node_member(const struct node *map, const char *key)
{
    if (!map || map->kind != NODE_MAP)
        return NULL;
    FOR_EACH_CHILD (member, map)
        if (strcasecmp(member->key, key) == 0)
            return member;
    return NULL;
}

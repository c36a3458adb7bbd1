/* The patterns of `when`. One that would match other machines than it seems to is refused. */
#include "policy/sections.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PATTERNS 1024
#define MAX_PATTERN_LENGTH 255
#define GLOB_CHARACTERS NAME_CHARACTERS ".*?[]!^"

enum id_field {
    VENDOR,
    FAMILY,
    MODEL,
    STEPPING,
};

/* In Slurm and pdsh, gpu[01-16] is sixteen hosts. As a glob it is gpu0, gpu1 and gpu6. */
static bool is_range_of_numbers(const char *set)
{
    size_t low = strspn(set, DIGITS), high = set[low] == '-' ? strspn(set + low + 1, DIGITS) : 0;

    return low && high && low + high > 2 && set[low + 1 + high] == ']';
}

static bool is_glob(struct reader *reader, const struct node *node)
{
    const char *text = field_text(reader, node);

    if (!text)
        return false;
    if (strlen(text) > MAX_PATTERN_LENGTH)
        return field_fault(reader, node, "a pattern has at most %d characters", MAX_PATTERN_LENGTH);
    if (text[strspn(text, GLOB_CHARACTERS)])
        return field_fault(reader, node,
                           "'%.64s' may hold only letters, digits, . - _ and the wildcards * ? []; "
                           "for several patterns, write a list",
                           text);
    for (const char *set = text; (set = strchr(set, '[')); set++) {
        if (!strchr(set, ']'))
            return field_fault(reader, node, "'%.64s' has a [ without its ]", text);
        if (is_range_of_numbers(set + 1))
            return field_fault(
                reader, node,
                "in '%.64s', [] matches one character and no range of numbers; write "
                "[01-16] as the two patterns 0[1-9] and 1[0-6]",
                text);
    }
    return true;
}

/* Up to the next dash that is not within []. */
static size_t field_length(const char *text)
{
    const char *end = text;

    for (; *end && *end != '-'; end++)
        if (*end == '[')
            end = strchr(end, ']');
    return (size_t)(end - text);
}

/* Spells a plain family or model as machine_id does, so that AuthenticAMD-0x19-01 means here what
 * it means to --cpu. */
static void append_field(char **pattern, enum id_field field, const char *text)
{
    AUTO_FREE char *hex = xasprintf("0x%s", text);
    uint64_t number;

    if (field == FAMILY && parse_number(text, UINT16_MAX, &number) == 0)
        xappend(pattern, "-", "%" PRIu64, number);
    else if (field == MODEL && parse_number(hex, UINT8_MAX, &number) == 0)
        xappend(pattern, "-", "%" PRIX64, number);
    else
        xappend(pattern, "-", "%s", text);
}

/* --cpu ignores a stepping. Doing so here would grant on more machines than were named. */
static char *cpu_pattern(struct reader *reader, const struct node *node)
{
    const char *rest = node->text;
    char *pattern = NULL;

    for (enum id_field field = VENDOR; field < STEPPING; field++) {
        AUTO_FREE char *text = xasprintf("%.*s", (int)field_length(rest), rest);

        append_field(&pattern, field, text);
        rest += strlen(text);
        if (!*rest++)
            return pattern;
    }
    if (strcmp(rest, "*") != 0)
        field_fault(reader, node, "msrgate does not tell steppings apart; write '%.64s'", pattern);
    return pattern;
}

static char *host_pattern(struct reader *reader, const struct node *node)
{
    size_t length = strlen(node->text);

    (void)reader;
    return xasprintf("%.*s", (int)(length - (node->text[length - 1] == '.')), node->text);
}

/* An empty list is a fault: a template that came out empty must not grant everywhere. */
static void read_patterns(struct reader *reader, const struct node *node,
                          char *(*spell)(struct reader *, const struct node *),
                          struct policy_names *patterns)
{
    struct node items = field_list(reader, node, MAX_PATTERNS);

    if (node && !node->count && !items.count)
        field_fault(reader, node, "has no pattern; leave it out to match every machine");
    FOR_EACH_CHILD (item, &items)
        if (is_glob(reader, item))
            *APPEND(patterns->items, patterns->count) =
                (struct policy_name){reader->path, item->line, spell(reader, item)};
}

void read_when(struct reader *reader, const struct node *node, struct when *when)
{
    if (!field_map(reader, node, "a condition", WORDS("cpu", "host")))
        return;
    if (!node->count)
        field_fault(reader, node, "needs 'cpu', 'host' or both");
    read_patterns(reader, node_member(node, "cpu"), cpu_pattern, &when->cpus);
    read_patterns(reader, node_member(node, "host"), host_pattern, &when->hosts);
}

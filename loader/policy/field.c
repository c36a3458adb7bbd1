#include "policy/field.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/suggest.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

bool field_fault(struct reader *reader, const struct node *node, const char *format, ...)
{
    char message[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    reader->status = error_at(reader->path, node->line, "%s%s%s", node->key ? node->key : "",
                              node->key ? ": " : "", message);
    return false;
}

static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(text, words[i]) == 0)
            return i;
    return -1;
}

/* A hint for an error message: the nearest word, or a list of all the words if none is near. */
static char *hint_among(const char *typo, const char *const *words)
{
    struct suggestion suggestion = {.typo = typo};
    AUTO_FREE char *choices = NULL;

    for (; *words; words++) {
        suggestion_offer(&suggestion, *words);
        xappend(&choices, ", ", "%s", *words);
    }
    return suggestion.best ? suggestion_hint(&suggestion) : xasprintf("; use one of %s", choices);
}

bool field_map(struct reader *reader, const struct node *node, const char *what,
               const char *const *keys)
{
    if (!node)
        return false;
    if (node->kind != NODE_MAP)
        return field_fault(reader, node, "%s needs keys and values, as in {%s: ...}", what, *keys);
    FOR_EACH_CHILD (member, node) {
        if (find_word(member->key, keys) >= 0)
            continue;
        AUTO_FREE char *hint = hint_among(member->key, keys);

        reader->status = error_at(reader->path, member->line, "unknown key '%.64s' in %s%s",
                                  member->key, what, hint);
    }
    return true;
}

const struct node *field_required(struct reader *reader, const struct node *map, const char *key)
{
    const struct node *member = node_member(map, key);

    if (!member)
        field_fault(reader, map, "the key '%s' is missing", key);
    return member;
}

struct node field_list(struct reader *reader, const struct node *node, size_t max)
{
    struct node list = {.kind = NODE_LIST};

    if (!node)
        return list;
    if (node->kind == NODE_MAP) {
        field_fault(reader, node, "needs a list; start each item with '- '");
    } else if (node->count > max) {
        field_fault(reader, node, "%zu items are more than the limit of %zu", node->count, max);
    } else if (node->kind == NODE_LIST) {
        list = *node;
    } else if (*node->text) {
        list.children = (struct node *)node;
        list.count = 1;
    }
    return list;
}

const char *field_text(struct reader *reader, const struct node *node)
{
    if (!node)
        return NULL;
    if (node->kind != NODE_TEXT)
        field_fault(reader, node, "needs a single value, not a list or a map");
    else if (!*node->text)
        field_fault(reader, node, "the value is missing");
    else
        return node->text;
    return NULL;
}

bool field_number(struct reader *reader, const struct node *node, uint64_t max, uint64_t *number)
{
    const char *text = field_text(reader, node);

    if (!text)
        return false;
    if (text[0] == '0' && isdigit((unsigned char)text[1]))
        return field_fault(reader, node,
                           "'%.64s' could be octal, decimal or hex; start it with 0x or drop the "
                           "leading zeros",
                           text);

    int error = parse_number(text, max, number);

    if (error == -ERANGE)
        return field_fault(reader, node,
                           "%.64s is too large; the most is %" PRIu64 " (0x%" PRIx64 ")", text, max,
                           max);
    if (error)
        return field_fault(reader, node, "'%.64s' is not a whole number such as 390 or 0x186",
                           text);
    return true;
}

bool field_word(struct reader *reader, const struct node *node, const char *const *words,
                unsigned *index)
{
    const char *text = field_text(reader, node);

    if (!text)
        return false;

    int found = find_word(text, words);

    if (found < 0) {
        AUTO_FREE char *hint = hint_among(text, words);

        return field_fault(reader, node, "unknown value '%.64s'%s", text, hint);
    }
    *index = (unsigned)found;
    return true;
}

bool field_flag(struct reader *reader, const struct node *node, bool *flag)
{
    unsigned index = 0;

    if (!field_word(reader, node, WORDS("false", "true", "no", "yes", "off", "on"), &index))
        return false;
    *flag = index % 2;
    return true;
}

char *field_account(struct reader *reader, const struct node *node)
{
    const char *text = field_text(reader, node);
    uint64_t id;

    if (!text)
        return NULL;
    if (parse_number(text, UINT64_MAX, &id) != -EINVAL &&
        !field_number(reader, node, UINT32_MAX, &id))
        return NULL;
    return xstrdup(text);
}

bool field_is_name(const struct node *node)
{
    return node && node->kind == NODE_TEXT && isalpha((unsigned char)node->text[0]);
}

/* Names are restricted, because they appear in command lines, logs and the environment of `monitor
 * wait`. */
bool field_check_name(struct reader *reader, const struct node *node, size_t max)
{
    const char *name = field_text(reader, node);

    if (!name)
        return false;
    if (!field_is_name(node) || name[strspn(name, NAME_CHARACTERS)] || strlen(name) > max)
        return field_fault(
            reader, node,
            "'%.64s' must start with a letter and hold at most %zu letters, digits, - and _", name,
            max);
    return true;
}

static const struct unit *find_unit(const char *symbol, const struct unit *units)
{
    /* Units match in any letter case, but MW (megawatts) must not be read as mW (milliwatts). */
    if (strcmp(symbol, "MW") == 0)
        return NULL;
    for (; units->symbol; units++)
        if (strcasecmp(symbol, units->symbol) == 0)
            return units;
    return NULL;
}

/* Uses integer arithmetic only, so that rounding cannot move a limit. Returns the fault, or
 * NULL. */
static const char *scale_decimal(const char *text, uint64_t scale, uint64_t *amount)
{
    uint64_t total = 0;
    bool overflow = false;

    for (; isdigit((unsigned char)*text); text++) {
        overflow |= __builtin_mul_overflow(total, 10, &total);
        overflow |= __builtin_add_overflow(total, (uint64_t)(*text - '0') * scale, &total);
    }
    for (text += *text == '.'; isdigit((unsigned char)*text); text++) {
        scale = scale % 10 ? 0 : scale / 10;
        if (!scale && *text != '0')
            return "has too many decimal places";
        overflow |= __builtin_add_overflow(total, (uint64_t)(*text - '0') * scale, &total);
    }
    if (overflow)
        return "is too large";
    *amount = total;
    return NULL;
}

const struct unit *field_quantity(struct reader *reader, const struct node *node,
                                  const struct unit *units, uint64_t *amount)
{
    const char *text = field_text(reader, node);

    if (!text)
        return NULL;

    const char *end = text + strspn(text, DIGITS);

    if (end > text && end[0] == '.' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);

    const struct unit *unit = end > text ? find_unit(end + strspn(end, " \t"), units) : NULL;

    if (!unit) {
        AUTO_FREE char *choices = NULL;

        for (unit = units; unit->symbol; unit++)
            xappend(&choices, ", ", "%s", unit->symbol);
        field_fault(reader, node, "'%.64s' is not a number such as 2 or 2.5 followed by one of %s",
                    text, choices);
        return NULL;
    }

    const char *fault = scale_decimal(text, unit->scale, amount);

    if (fault)
        field_fault(reader, node, "'%.64s' %s", text, fault);
    return fault ? NULL : unit;
}

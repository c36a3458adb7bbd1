#include "policy/allowlist.h"

#include "policy/text.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define BLANKS " \t\v\f"

struct list {
    const char *path;
    struct policy_rule *rules;
    size_t count;
    unsigned line;
    bool wants_mask; /* the last rule has no mask yet; msr-safe lets a pair span lines */
    bool damaged;    /* the last rule is to be dropped */
    int status;
};

static uint64_t read_number(struct list *list, const char *word, const char *what, unsigned bits)
{
    char *end;

    errno = 0;
    uint64_t number = strtoull(word, &end, 0);

    if (!isdigit((unsigned char)word[0]) || *end) {
        list->status = error_at(list->path, list->line,
                                "the %s '%.64s' is not a number such as 0x186", what, word);
        list->damaged = true;
    } else if (errno || number > UINT64_MAX >> (64 - bits)) {
        list->status = error_at(list->path, list->line, "the %s %.64s is wider than %u bits", what,
                                word, bits);
        list->damaged = true;
    } else if (word[0] == '0' && isdigit((unsigned char)word[1]) && number > 7) {
        warning_at(list->path, list->line, "%.64s is octal to msr-safe, and so read as 0x%" PRIx64,
                   word, number);
    }
    return number;
}

static void end_pair(struct list *list)
{
    list->count -= list->damaged;
    list->wants_mask = list->damaged = false;
}

static void read_word(struct list *list, const char *word)
{
    if (!list->wants_mask) {
        struct policy_rule *rule = APPEND(list->rules, list->count);

        rule->line = list->line;
        rule->reg.msr = (uint32_t)read_number(list, word, "register", 32);
        list->wants_mask = true;
        return;
    }

    struct policy_rule *rule = &list->rules[list->count - 1];

    /* A mask on a later line gets a warning. If the real mask was forgotten, this word is the next
     * register's number, and would make bits writable. */
    if (rule->line != list->line)
        warning_at(list->path, rule->line, "the mask of 0x%" PRIx32 " is taken from line %u",
                   rule->reg.msr, list->line);
    rule->write = read_number(list, word, "mask", 64);
    rule->writable = rule->keep = rule->write != 0;
    end_pair(list);
}

static void refuse_lone_register(struct list *list)
{
    if (!list->wants_mask)
        return;
    if (!list->damaged)
        list->status = error_at(list->path, list->rules[list->count - 1].line,
                                "the register 0x%" PRIx32 " has no mask; 0 makes it read-only",
                                list->rules[list->count - 1].reg.msr);
    list->damaged = true;
    end_pair(list);
}

static void read_line(struct list *list, char *line)
{
    char *comment = line, *position = NULL;

    strsep(&comment, "#");
    for (char *word = strtok_r(line, BLANKS, &position); word;
         word = strtok_r(NULL, BLANKS, &position))
        read_word(list, word);
    if (comment || list->damaged)
        refuse_lone_register(list);
}

static int by_register_then_line(const void *left, const void *right)
{
    const struct policy_rule *a = left, *b = right;

    return ORDER(a->reg.msr, b->reg.msr) ?: ORDER(a->line, b->line);
}

static void drop_duplicates(struct list *list)
{
    size_t kept = 1;

    qsort(list->rules, list->count, sizeof(*list->rules), by_register_then_line);
    for (size_t i = 1; i < list->count; i++) {
        const struct policy_rule *first = &list->rules[kept - 1], *rule = &list->rules[i];

        if (rule->reg.msr != first->reg.msr)
            list->rules[kept++] = *rule;
        else if (rule->write != first->write)
            list->status = error_at(list->path, rule->line,
                                    "0x%" PRIx32 " has the mask 0x%" PRIx64 " here, but 0x%" PRIx64
                                    " on line %u",
                                    rule->reg.msr, rule->write, first->write, first->line);
    }
    list->count = kept;
}

int allowlist_parse(const char *path, const char *data, size_t size, struct policy_rule **rules,
                    size_t *count)
{
    struct list list = {.path = path};
    AUTO_FREE char *text = NULL;

    if (text_decode(path, data, size, &text))
        return BAD_INPUT;
    for (char *rest = text; rest;) {
        list.line++;
        read_line(&list, strsep(&rest, "\n"));
    }
    refuse_lone_register(&list);
    if (list.count)
        drop_duplicates(&list);
    else if (!list.status)
        list.status = error_at(path, 0, "no active entry: every line is blank or commented out");
    if (list.status) {
        free(list.rules);
        return list.status;
    }
    *rules = list.rules;
    *count = list.count;
    return 0;
}

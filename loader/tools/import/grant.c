#include "tools/import/grant.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "policy/allowlist.h"
#include "policy/text.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <inttypes.h>
#include <string.h>

#define INDENT "      "
#define MAX_REMARK 80

struct list {
    const char *path;
    const struct machine *machine;
    char *text;   /* each line ends with a NUL */
    char **lines; /* from 0 */
    size_t line_count;
    struct policy_rule *entries;
    size_t entry_count;
    size_t written, dangers, doubts;
};

static void list_free(struct list *list)
{
    free(list->text);
    free(list->lines);
    free(list->entries);
}

/* msr-safe ships most of its lists with every line commented out. */
static bool has_entries(const struct list *list)
{
    for (size_t i = 0; i < list->line_count; i++) {
        if (!strchr("#", list->lines[i][strspn(list->lines[i], " \t\v\f")]))
            return true;
    }
    return false;
}

static int read_list(struct list *list)
{
    AUTO_FREE char *data = NULL;
    size_t size = 0;

    if (source_read(list->path, TRUST_ANY_FILE, MAX_ALLOWLIST_BYTES, &data, &size) ||
        text_decode(list->path, data, size, &list->text))
        return BAD_INPUT;
    for (char *rest = list->text; rest;)
        *APPEND(list->lines, list->line_count) = strsep(&rest, "\n");
    if (has_entries(list))
        return allowlist_parse(list->path, data, size, &list->entries, &list->entry_count);
    warning_at(list->path, 0, "it allows nothing: every line is blank or commented out");
    return -ENODATA;
}

/* The linter's gravest finding, or NULL. */
static char *finding_about(const struct machine *machine, const struct plan_rule *rule)
{
    return describe_danger(machine, rule) ?: describe_doubt(machine, rule);
}

static bool is_clean(const struct machine *machine, const struct plan_rule *rule)
{
    AUTO_FREE char *finding = finding_about(machine, rule);

    return !finding;
}

static struct plan_rule rule_with_mask(uint32_t msr, uint64_t mask)
{
    return (struct plan_rule){.msr = msr, .write = mask, .writable = mask != 0, .keep = mask != 0};
}

/* Narrows the rule until the linter finds nothing. Returns false if it must go altogether. */
static bool make_clean(const struct machine *machine, struct plan_rule *rule)
{
    *rule = rule_with_mask(rule->msr, rule->write & harmless_bits(machine, rule->msr));
    if (!is_clean(machine, rule))
        *rule = rule_with_mask(rule->msr, 0);
    return is_clean(machine, rule);
}

/* Says so on stderr and in the policy. Returns whether anything is left of the rule. */
static bool drop_danger(const struct list *list, unsigned line, struct plan_rule *rule,
                        FILE *policy)
{
    AUTO_FREE char *finding = finding_about(list->machine, rule);
    const uint64_t former = rule->write;

    if (!finding)
        return true;

    const bool stays = make_clean(list->machine, rule);
    AUTO_FREE char *name = describe_register(list->machine, rule->msr);
    AUTO_FREE char *change =
        !stays ? xasprintf("left out %s", name)
        : !rule->write
            ? xasprintf("made %s read-only", name)
            : xasprintf("narrowed %s from 0x%" PRIx64 " to 0x%" PRIx64, name, former, rule->write);

    report_at(list->path, line, "note", "%s: %s", change, finding);
    fprintf(policy, INDENT "# import %s: %s\n", change, finding);
    return stays;
}

/* For a register that has no name here: what the list's own comment calls it. */
static void write_remark(const char *line, FILE *policy)
{
    const char *comment = strchr(line, '#');

    if (!comment)
        return;
    comment += strspn(comment, "# \t");

    AUTO_FREE char *remark = printable(comment);

    if (*remark)
        fprintf(policy, " # %.*s", MAX_REMARK, remark);
}

static void write_rule(struct list *list, unsigned line, const struct plan_rule *rule, FILE *policy)
{
    const struct known_register *reg = machine_register(list->machine, rule->msr);
    /* A rule that names a register which the model lacks would be left out. */
    const bool has_name = reg && machine_has_register(list->machine, reg);
    AUTO_FREE char *danger = describe_danger(list->machine, rule);
    AUTO_FREE char *doubt = danger ? NULL : describe_doubt(list->machine, rule);

    if (danger || doubt)
        fprintf(policy, INDENT "# %s: %s\n", danger ? "DANGER" : "warning", danger ?: doubt);
    if (has_name)
        fprintf(policy, INDENT "- {msr: %s", reg->name);
    else
        fprintf(policy, INDENT "- {msr: 0x%" PRIx32, rule->msr);
    if (rule->writable)
        fprintf(policy, ", write: 0x%" PRIx64 ", others: keep", rule->write);
    fputs(danger ? ", unsafe: true}" : "}", policy);
    if (!has_name)
        write_remark(list->lines[line - 1], policy);
    fputc('\n', policy);
    list->written++;
    list->dangers += danger != NULL;
    list->doubts += doubt != NULL;
}

static char *format_rules(struct list *list, bool drop_dangerous)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = xopen_memstream(&text, &size);

    for (size_t i = 0; i < list->entry_count; i++) {
        const struct policy_rule *entry = &list->entries[i];
        struct plan_rule rule = rule_with_mask(entry->reg.msr, entry->write);

        if (!drop_dangerous || drop_danger(list, entry->line, &rule, stream))
            write_rule(list, entry->line, &rule, stream);
    }
    fclose(stream);
    return text;
}

/* Between single quotes, YAML gives no character a meaning but the quote itself. */
static void write_quoted(const char *text, FILE *policy)
{
    fputc('\'', policy);
    for (; *text; text++)
        fprintf(policy, *text == '\'' ? "%c'" : "%c", *text);
    fputc('\'', policy);
}

int import_grant(const struct import_request *request, const char *path,
                 const struct machine *machine, FILE *policy)
{
    AUTO(list_free) struct list list = {.path = path, .machine = machine};
    int error = read_list(&list);

    if (error)
        return error;

    AUTO_FREE char *rules = format_rules(&list, request->drop_dangerous);
    AUTO_FREE char *source = printable(path);

    if (!list.written) {
        warning_at(path, 0, "nothing is left of it");
        return -ENODATA;
    }
    fprintf(policy, "\n  # %s, from %s\n  - group: ",
            machine->model ? machine->model->name : "An unknown model", source);
    write_quoted(request->group, policy);
    fprintf(policy, "\n    when: {cpu: %s}\n    registers:\n%s", machine->id, rules);
    if (list.dangers || list.doubts)
        warning_at(path, 0,
                   "of its %zu entries, %zu can expose the kernel or other users and are marked "
                   "'unsafe: true', and %zu more get a warning; the policy's comments say why, and "
                   "--drop-dangerous removes both kinds",
                   list.written, list.dangers, list.doubts);
    return 0;
}

#include "tools/snapshot/text.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/order.h"
#include "util/report.h"

#include <inttypes.h>
#include <string.h>

#define MAGIC "msrgate-snapshot"
#define VERSION "1"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_WORDS 3

char *snapshot_format(const struct snapshot *snapshot, const char *model)
{
    AUTO_FREE char *body = xcalloc(snapshot->count + 1, sizeof("4095 0x12345678 0x\n") + 16);
    char *end = body;

    for (size_t i = 0; i < snapshot->count; i++) {
        const struct saved_register *saved = &snapshot->registers[i];

        end += sprintf(end, "%u 0x%x 0x%016" PRIx64 "\n", saved->cpu, saved->msr, saved->value);
    }
    return xasprintf(MAGIC " " VERSION "\nmodel %s\n# cpu register value\n%send %zu\n", model, body,
                     snapshot->count);
}

struct reader {
    const char *path;
    char *rest;
    unsigned line;
    char *words[MAX_WORDS + 1];
    size_t word_count;
};

/* Moves to the next line that has words. */
static bool next_line(struct reader *reader)
{
    reader->word_count = 0;
    while (!reader->word_count && reader->rest && *reader->rest) {
        char *line = strsep(&reader->rest, "\n"), *word;

        reader->line++;
        line[strcspn(line, "#")] = '\0';
        while (reader->word_count <= MAX_WORDS && (word = strsep(&line, " \t\r"))) {
            if (*word)
                reader->words[reader->word_count++] = word;
        }
    }
    return reader->word_count;
}

static bool line_is(const struct reader *reader, const char *keyword)
{
    return reader->word_count == 2 && strcasecmp(reader->words[0], keyword) == 0;
}

static int parse_header(struct reader *reader, const char *model)
{
    if (!next_line(reader) || !line_is(reader, MAGIC))
        return error_at(reader->path, reader->line,
                        "not a file from `msrgate save`, which begins with '" MAGIC "'");
    if (strcmp(reader->words[1], VERSION) != 0)
        return error_at(reader->path, reader->line,
                        "version %s is unknown; this msrgate reads version " VERSION,
                        reader->words[1]);
    if (!next_line(reader) || !line_is(reader, "model"))
        return error_at(reader->path, reader->line, "expected 'model' and the CPU's model");
    if (strcasecmp(reader->words[1], model) != 0)
        return error_at(reader->path, reader->line, "saved on a %s, but this machine is a %s",
                        reader->words[1], model);
    return 0;
}

/* Without the prefix, 186 could be meant either way. */
static bool parse_hex(const char *word, uint64_t max, uint64_t *number)
{
    return strncasecmp(word, "0x", 2) == 0 && parse_number(word, max, number) == 0;
}

static int parse_register(const struct reader *reader, struct snapshot_file *file)
{
    uint64_t cpu, msr, value;

    if (reader->word_count != MAX_WORDS)
        return error_at(reader->path, reader->line, "expected a CPU, a register and a value%s",
                        reader->rest ? "" : "; the file is truncated");
    if (parse_number(reader->words[0], MAX_CPUS - 1, &cpu))
        return error_at(reader->path, reader->line, "'%s' is not a CPU number below %d",
                        reader->words[0], MAX_CPUS);
    if (!parse_hex(reader->words[1], UINT32_MAX, &msr))
        return error_at(reader->path, reader->line, "'%s' is not a register: 0x and up to 32 bits",
                        reader->words[1]);
    if (!parse_hex(reader->words[2], UINT64_MAX, &value))
        return error_at(reader->path, reader->line, "'%s' is not a value: 0x and up to 64 bits",
                        reader->words[2]);
    *APPEND(file->lines, file->count) =
        (struct snapshot_line){value, (uint32_t)msr, (unsigned)cpu, reader->line};
    return 0;
}

static int parse_end(struct reader *reader, size_t count)
{
    uint64_t promised;

    if (!line_is(reader, "end"))
        return error_at(reader->path, reader->line, "the file is truncated: it has no 'end' line");
    if (parse_number(reader->words[1], UINT64_MAX, &promised) || promised != count)
        return error_at(reader->path, reader->line,
                        "the file is truncated or edited: 'end %s' follows %zu registers",
                        reader->words[1], count);
    if (next_line(reader))
        return error_at(reader->path, reader->line, "text follows the 'end' line");
    return 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct snapshot_line *a = left, *b = right;

    return ORDER(a->cpu, b->cpu) ?: ORDER(a->msr, b->msr) ?: ORDER(a->line, b->line);
}

static int sort_lines(struct snapshot_file *file)
{
    if (file->count)
        qsort(file->lines, file->count, sizeof(*file->lines), compare_lines);
    for (size_t i = 1; i < file->count; i++) {
        const struct snapshot_line *first = &file->lines[i - 1], *second = &file->lines[i];

        if (first->cpu == second->cpu && first->msr == second->msr)
            return error_at(file->path, second->line, "0x%x on CPU %u is on line %u already",
                            second->msr, second->cpu, first->line);
    }
    return 0;
}

int snapshot_parse(struct snapshot_file *file, char *text, size_t size, const char *model)
{
    struct reader reader = {.path = file->path, .rest = text};

    if (strlen(text) != size)
        return error_at(file->path, 0, "not plain text: it has a NUL byte, as UTF-16 does");
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        reader.rest += strlen(BYTE_ORDER_MARK);
    int error = parse_header(&reader, model);
    while (!error && next_line(&reader) && !line_is(&reader, "end"))
        error = parse_register(&reader, file);
    if (!error)
        error = parse_end(&reader, file->count);
    return error ? error : sort_lines(file);
}

void snapshot_file_free(struct snapshot_file *file)
{
    free(file->lines);
}

int snapshot_fill(struct snapshot *writable, const struct snapshot_file *file)
{
    struct snapshot filled = {0};
    int error = 0;

    for (size_t i = 0; i < file->count; i++) {
        const struct snapshot_line *line = &file->lines[i];
        struct saved_register *saved = snapshot_find(writable, line->cpu, line->msr);

        if (!saved) {
            warning_at(file->path, line->line,
                       "left out: 0x%x on CPU %u is not writable under the policy, or offline",
                       line->msr, line->cpu);
            error = -EACCES;
            continue;
        }
        saved->value = line->value;
        *APPEND(filled.registers, filled.count) = *saved;
    }
    snapshot_free(writable);
    *writable = filled;
    return error;
}

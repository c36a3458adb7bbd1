#include "policy/text.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <iconv.h>
#include <stdbool.h>
#include <string.h>

/* The width of "- ", so that one more tab lines up with a list item's first key. */
#define TAB_WIDTH 2

unsigned text_line_at(const char *text, size_t offset)
{
    unsigned line = 1;

    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static bool starts_with(const char *data, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(data, prefix, strlen(prefix)) == 0;
}

/* NULL if the data is not UTF-16 after all. */
static char *from_utf16(const char *data, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t left = *size, room = 2 * *size;
    char *text = xcalloc(room + 1, 1);
    char *in = (char *)data, *out = text;
    bool failed = iconv(converter, &in, &left, &out, &room) == (size_t)-1;

    iconv_close(converter);
    if (failed) {
        free(text);
        return NULL;
    }
    *size = (size_t)(out - text);
    return text;
}

/* A break that an editor does not show would let a comment hide a rule from whoever audits it. */
static const char *find_hidden_break(const char *text)
{
    bool has_newlines = strchr(text, '\n');

    for (const char *at = text; (at = strpbrk(at, "\r\xc2\xe2")); at++) {
        if (*at == '\r' && has_newlines && at[1] && at[1] != '\r' && at[1] != '\n')
            return at;
        if (!strncmp(at, "\u2028", 3) || !strncmp(at, "\u2029", 3) || !strncmp(at, "\xc2\x85", 2))
            return at;
    }
    return NULL;
}

/* No-break spaces come with text that is copied from a web page. */
static void unify_blanks(char *text)
{
    bool has_newlines = strchr(text, '\n');
    char *end = text;

    for (; *text; text++) {
        if (text[0] == '\xc2' && text[1] == '\xa0') {
            *end++ = ' ';
            text++;
        } else if (*text != '\r') {
            *end++ = *text;
        } else if (!has_newlines) {
            *end++ = '\n';
        }
    }
    *end = '\0';
}

int text_decode(const char *path, const char *data, size_t size, char **text)
{
    AUTO_FREE char *converted = NULL;

    if (starts_with(data, size, "\xff\xfe") || starts_with(data, size, "\xfe\xff")) {
        data = converted = from_utf16(data, &size);
        if (!data)
            return error_at(path, 0, "not valid UTF-16; save it as UTF-8");
    } else if (starts_with(data, size, "\ufeff")) {
        data += strlen("\ufeff");
        size -= strlen("\ufeff");
    }
    if (strnlen(data, size) < size)
        return error_at(path, text_line_at(data, strnlen(data, size)),
                        "a NUL byte; save the file as UTF-8 text");

    char *clean = memcpy(xcalloc(size + 1, 1), data, size);
    const char *hidden = find_hidden_break(clean);

    if (hidden) {
        unsigned line = text_line_at(clean, (size_t)(hidden - clean));

        free(clean);
        return error_at(path, line, "a hidden line break (CR, U+0085, U+2028 or U+2029)");
    }
    unify_blanks(clean);
    *text = clean;
    return 0;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');

    return *end ? end + 1 : end;
}

/* How tabs and spaces line up depends on the editor, and a key's depth decides what it means. */
static int refuse_mixed_indentation(const char *path, const char *text)
{
    unsigned by_tab = 0, by_space = 0, number = 1;

    for (const char *line = text; *line; line = next_line(line), number++) {
        size_t indent = strspn(line, " \t");

        if (indent == 0 || strchr("#\n", line[indent]))
            continue;
        if (memchr(line, '\t', indent))
            by_tab = number;
        if (*line == ' ')
            by_space = number;
        if (by_tab && by_space)
            return error_at(path, by_tab,
                            "indented with a tab, but line %u with spaces; use one or the other",
                            by_space);
    }
    return 0;
}

int text_expand_tabs(const char *path, char **text)
{
    if (!strchr(*text, '\t'))
        return 0;
    if (refuse_mixed_indentation(path, *text))
        return BAD_INPUT;

    char *expanded = xcalloc(strlen(*text) + 1, TAB_WIDTH);
    char *end = expanded;

    for (const char *line = *text; *line; line = next_line(line)) {
        size_t lead = strspn(line, " \t-");
        const char *start = end;

        for (size_t i = 0; i < lead; i++) {
            *end++ = (char)(line[i] == '\t' ? ' ' : line[i]);
            while (line[i] == '\t' && (end - start) % TAB_WIDTH)
                *end++ = ' ';
        }
        end = mempcpy(end, line + lead, (size_t)(next_line(line) - line) - lead);
    }
    free(*text);
    *text = expanded;
    return 0;
}

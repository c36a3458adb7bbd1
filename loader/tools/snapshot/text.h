/* The file that `save` writes and `restore` reads. docs/sharing.md gives its format. */
#pragma once

#include "tools/snapshot/snapshot.h"

#define MAX_SNAPSHOT_BYTES (64 << 20)

struct snapshot_line {
    uint64_t value;
    uint32_t msr;
    unsigned cpu;
    unsigned line;
};

/* The content of a file, sorted by CPU and register. The file does not decide which bits are
 * written: the policy in force does. */
struct snapshot_file {
    const char *path;
    struct snapshot_line *lines;
    size_t count;
};

/* The caller frees the text. */
char *snapshot_format(const struct snapshot *snapshot, const char *model);
/* Reports the first fault and returns BAD_INPUT, unless the text is whole and from this model.
 * The text ends with a NUL beyond `size`, and is overwritten. */
int snapshot_parse(struct snapshot_file *file, char *text, size_t size, const char *model);
void snapshot_file_free(struct snapshot_file *file);
/* Gives the registers of `writable` the file's values, and drops those that it lacks. Reports the
 * lines that name any other register, and then returns -EACCES. */
int snapshot_fill(struct snapshot *writable, const struct snapshot_file *file);

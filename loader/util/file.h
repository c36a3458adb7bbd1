#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The first line without its newline, or NULL with errno set. For /proc and /sys. Prints
 * nothing. */
char *file_first_line(const char *path);
/* Reads to the end of fd and adds a NUL. -EFBIG beyond `limit` bytes. Prints nothing. */
int file_read_all(int fd, size_t limit, char **data, size_t *size);
/* Replaces the file's content, whole or not at all. Refuses a link, a device and the like. */
int file_replace(const char *path, const void *data, size_t size, mode_t mode);
/* Whether the file has exactly this content. Prints nothing. */
bool file_holds(const char *path, const void *data, size_t size);
/* Whether both paths lead to one file that exists. */
bool same_file(const char *one, const char *other);

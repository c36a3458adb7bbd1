/* Pretended privileges, where a tool looks for them in a file. */
#pragma once

/* If `path` is the caller's status under /proc and some privilege is pretended, returns a
 * descriptor of a changed copy of `fd`. Otherwise -1. May change errno. */
int own_status_copy(int fd, const char *path);

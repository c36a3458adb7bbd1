/* Reads the files of a policy, and decides whether root alone could have written them. */
#pragma once

#include <stddef.h>

enum trust {
    TRUST_ANY_FILE,
    TRUST_ROOT_ONLY, /* only root may own or write the file and its directories */
};

/* Reports a fault and returns BAD_INPUT. The caller frees *data. */
int source_read(const char *path, enum trust trust, size_t limit, char **data, size_t *size);
/* For a folder whose files are read because they are there. Reports a fault. */
int source_check_folder(const char *path, enum trust trust);
/* The path of `name`, which if it is relative starts in the folder of `file`. */
char *path_beside(const char *file, const char *name);

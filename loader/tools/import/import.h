/* `msrgate import`: msr-safe's allowlists as a policy. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define MAX_IMPORTED_LISTS 1024

struct import_request {
    const char *path;  /* of a list, or of a directory of lists that are named after models */
    const char *group; /* to grant them to */
    const char *cpu;   /* the model of a single list; NULL to go by its name, or this machine */
    bool drop_dangerous;
};

#define SOME_LEFT_OUT 1

/* Returns BAD_INPUT if no list imports, and SOME_LEFT_OUT if a directory has a faulty one beside
 * others. Every cause is reported. */
int import_policy(const struct import_request *request, FILE *policy);

/* The top level of each file of a policy. */
#pragma once

#include "policy/policy.h"
#include "util/report.h"

/* A top-level key that chooses between words. The files that have it must agree. */
struct setting {
    unsigned choice;
    struct place place; /* the first that has it; none if the file is NULL */
};

/* A policy while its files are read. */
struct assembly {
    struct policy *policy;
    size_t bytes, nodes; /* of the files so far */
    struct setting watchdog, audit;
    bool says_drop_ins, drop_ins; /* whether the key `drop-ins` is there, and what it says */
    bool incomplete;              /* a file could not be read, so a name may seem to be unknown */
    bool full;                    /* a limit on size is exceeded, so nothing more is read */
};

enum document_kind {
    MAIN_FILE,
    DROP_IN, /* may be empty, and needs no `version` */
};

/* Adds a file's content to the policy. Reports every fault, then returns BAD_INPUT. */
int document_add(struct assembly *assembly, enum document_kind kind, const char *path,
                 const char *data, size_t size);
/* After the last file: resolves the names by which monitors and profiles refer to each other. */
int documents_link(const struct assembly *assembly);
/* Whether the content is YAML without `version`, which only a drop-in may be. Prints nothing. */
bool document_lacks_version(const char *data, size_t size);

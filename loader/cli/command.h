/* What every command shares: its entry in the table, and its parsed arguments. */
#pragma once

#include "util/words.h"

#include <stdbool.h>

struct options {
    const char *policy; /* NULL unless given */
    const char *against;
    const char *cpu;
    const char *host;
    struct words cpu_list, host_list; /* every --cpu and --host; `cpu` and `host` are the last */
    const char *group;
    const char *user;
    const char *cgroup;
    const char *on;
    const char *cpus;
    const char *read_cpus;
    const char *profile;
    const char *events;
    const char *counter;
    const char *interval;
    const char *output;
    const char *since;
    const char *pretend;
    bool all;
    bool json;
    bool force;
    bool merge;
    bool follow;
    bool suggest;
    bool journal;
    bool allowlist;
    bool strict;
    bool reserve;
    bool keep_watchdog;
    bool dry_run;
    bool drop_dangerous;
    char **operands; /* ends with NULL; what follows "--" is included, without the "--" */
    int operand_count;
};

struct command {
    const char *name;
    const char *summary;  /* one line, for `msrgate --help` */
    const char *operands; /* as --help shows them; NULL for none */
    const char *options;  /* the long names that it takes, each followed by a space */
    const char *repeats;  /* those of them that may be repeated, which only cpu and host can be */
    const char *help;     /* the text under the options, with examples */
    int min_operands, max_operands;
    bool runs_program; /* options end at the first operand */
    /* Returns an exit status, or a negative errno: BAD_INPUT exits 2, any other 1. */
    int (*run)(const struct options *options);
};

#define ANY_NUMBER_OF_OPERANDS 0x7fffffff

/* Defines a command and enters it in the table, which the linker collects. */
#define COMMAND(identifier, ...)                            \
    static const struct command identifier = {__VA_ARGS__}; \
    static const struct command *const identifier##_entry   \
        __attribute__((used, section("commands"))) = &identifier

/* Exits with status 2 on bad usage, and 0 after --help. */
struct options options_parse(const struct command *command, int argc, char **argv);

/* Compiles what `diff` compares, and adds the differences to a review. Neither function needs
 * privilege. They report errors, and leave the files' warnings to `check`. A NULL path is the
 * default policy. */
#pragma once

#include "report/diff/review.h"
#include "util/words.h"

int compare_files(const char *before, const char *after, struct words cpus, struct words hosts,
                  struct review *review);
/* `cpu` is NULL, or must name the model of the running gate. */
int compare_with_policy_in_force(const char *path, const char *cpu, struct review *review);

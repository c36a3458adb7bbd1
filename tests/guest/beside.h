/* For tests of what users see beside each other and beside perf, in a guest that counts. The
 * counting is done on CPU 1. Everything else stays on CPU 0, so that it adds nothing. */
#pragma once

#include "counting.h"
#include "harness.h"

#include <json-c/json.h>
#include <stdio.h>

#define COUNTED_CPU 1
#define SHORT_LOOP 20000000

/* Gives the group perf the profiles monitor and energy. `top` and `grant` are further lines for the
 * policy and for the grant. Stops the counters that an earlier test has left. */
void use_counting_policy(const char *top, const char *grant);
void run_short_loop(void);

/* Starts a shell command that creates /tmp/NAME.ready, and then runs until its input ends. Its
 * output goes to /tmp/NAME.out, and its errors to /tmp/NAME.err. */
FILE *start_command(const char *name, const char *command);
/* Returns the exit status. */
int end_command(FILE *command);

/* Carol, who has no grant, counts branches with perf while she runs the short loop. She stores the
 * count in *shared. */
void run_perf_as_carol(void);

/* The value at a path such as "/steps/0/name", as text; "" if there is none. */
const char *json_at(struct json_object *root, const char *path);

/* Runs msrgate under ptrace, and ends it or fails a call at a chosen step. A step is a system
 * call that changes what the kernel or another process can see. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define MAX_STEPS 512
/* Where the traced command's output goes. */
#define STEPPER_OUTPUT "/tmp/stepper.out"

struct steps {
    const char *names[MAX_STEPS];
    size_t count;
    int status; /* from waitpid */
};

/* `command` is msrgate's arguments, split by sh. */
pid_t steps_start(const char *command);
/* Stops just before the next step, and names it. NULL once the command has ended with *status. */
const char *steps_next(pid_t child, int *status);

struct steps steps_record(const char *command);
/* SIGKILL arrives just before the step. False if the command ended earlier. */
bool steps_kill_at(const char *command, size_t step);
/* The step returns `error` without being made. Returns the wait status. */
int steps_fail_at(const char *command, size_t step, int error);
/* The last step of each kind that `names` lists, or of every kind if it is NULL or EVERY_KIND is in
 * the environment. With EVERY_STEP there, all steps. */
bool step_is_chosen(const struct steps *steps, size_t step, const char *names);

/* Whether the kernel runs the gate's hooks now. Pins cannot show that, so this makes accesses that
 * the gate must refuse. They are neither counted nor logged. */
#pragma once

#include <stdbool.h>

enum hooks_state {
    HOOKS_UNPROVED,
    HOOKS_RUN,
    HOOKS_FAIL,
};

struct proof {
    enum hooks_state state;
    bool miscalibrated; /* they run, but refuse calls that they should check */
    const char *reason;
};

#define HOOKS_FAIL_ADVICE                                                                          \
    "end the users' processes that hold the device, see that kernel.ftrace_enabled is 1, and run " \
    "`msrgate load`"
#define MISCALIBRATED                                                                            \
    "a tracer, a live patch or a new msr module has moved what `load` measured, so read, write " \
    "or the ioctl is refused"
#define MISCALIBRATED_ADVICE "stop the tracer, or run `msrgate load`"

/* For root, who must hold the gate's lock: `unload` would count the probing descriptor. It prints
 * nothing. */
struct proof hooks_prove(void);
/* As much as a user can prove. A user's refused access would be logged, and could set off a
 * lockout, so this makes none. */
struct proof hooks_prove_as_user(void);

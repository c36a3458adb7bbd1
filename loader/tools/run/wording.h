/* Puts what the library reports into words. A tool gets only an errno, and the gate's log is
 * root's, so the reason is worked out again from the live plan. */
#pragma once

#include "compile/image.h"
#include "compile/resolve.h"
#include "tools/preload/protocol.h"

struct viewpoint {
    struct plan plan; /* empty while no gate is loaded */
    struct image image;
    struct identity who;
    struct machine *machine;
    void *said; /* the messages that were already given */
};

/* The line to print, which the caller frees. NULL if there has already been a line for the same
 * register and reason, on any CPU and with any value. The uncore's boxes count as one register, and
 * so do the registers of a missing profile. */
char *word_request(struct viewpoint *view, const struct request *request);

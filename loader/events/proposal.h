/* The rules that would have allowed what was refused: `log --suggest`. */
#pragma once

#include "events/event.h"
#include "resolve/resolve.h"

#include <stdio.h>

/* Prints a whole, valid policy. What no safe rule allows is named in comments. */
void proposal_print(FILE *out, const struct machine *machine, const struct batch *log);

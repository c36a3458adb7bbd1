/* The rules that would have allowed what was refused: `log --suggest`. */
#pragma once

#include "compile/resolve.h"
#include "report/events/event.h"

#include <stdio.h>

/* Prints a whole, valid policy. What no safe rule allows is named in comments. */
void proposal_print(FILE *out, const struct machine *machine, const struct batch *log);

/* The rules that would have allowed what was refused: `log --suggest`. */
#pragma once

#include "compile/resolve.h"
#include "report/events/event.h"

#include <stdio.h>

/* Prints a whole, valid policy. Comments in it name the refusals for which no safe rule exists. */
void proposal_print(FILE *out, const struct machine *machine, const struct batch *log);

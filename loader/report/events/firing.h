/* Waiting for one monitor. */
#pragma once

#include "report/events/record.h"

/* Sleeps until the monitor of this name next fires, under whatever policy is then in force.
 * BAD_INPUT if there is none at the start. Every failure is reported. */
int await_firing(const char *name, struct json_object **record);

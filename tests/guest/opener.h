#pragma once

#include <sys/types.h>

/* The opener's credentials decide, so with these one process can act for several users. */
int open_msr_as(uid_t user, unsigned cpu);

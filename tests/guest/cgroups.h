/* Control groups of version 2, by their paths from the root. */
#pragma once

#include <sys/types.h>

#define HIERARCHY "/sys/fs/cgroup"

void mount_cgroups(void);
/* Moves the calling process. Makes the group, and those above it, if need be. */
void enter_cgroup(const char *path);
/* Root opens the device as this user in this group, and goes back to the root. -1 sets errno. */
int try_open_in(const char *path, uid_t user, unsigned cpu);
int open_in(const char *path, uid_t user, unsigned cpu);

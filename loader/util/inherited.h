/* What a process inherits besides its arguments: standard descriptors, signal settings and umask.
 * No command depends on them, and a program that a command starts finds them as the user left them.
 */
#pragma once

/* main calls this first. */
int inherited_set_aside(void);
/* Call it just before an exec. */
void inherited_hand_on(void);
/* If we wrote to a pipe that nobody reads, ends the process as that write would have ended any
 * other program. */
void inherited_deliver_sigpipe(void);

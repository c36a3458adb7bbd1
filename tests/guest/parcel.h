/* A descriptor on its way through a socket, where no process's table shows it. */
#pragma once

/* Closes `fd`, and returns the socket in which it waits. */
int park_descriptor(int fd);
/* Closes the socket. */
int fetch_descriptor(int socket);

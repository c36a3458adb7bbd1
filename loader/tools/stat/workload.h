/* The command that is measured, and the signals that arrive meanwhile. */
#pragma once

#include "tools/stat/recorder.h"

#include <signal.h>

struct workload {
    pid_t pid;
    int start_pipe;
    sigset_t awaited, original_mask;
    int status; /* as a shell reports it; negative while the command runs */
};

/* Forks a child that waits to run the command. From here on, signals that would end this process
 * are held back, so that it never dies with counters borrowed. */
int workload_prepare(struct workload *workload, char **argv);
/* Runs the command and polls until it ends or a signal arrives. The signal is passed on to the
 * command. Closes the session either way. */
int workload_measure(struct workload *workload, struct session *session, struct recorder *recorder);
/* Waits for the command, or cancels one that has not started. Returns its status. */
int workload_finish(struct workload *workload);

/* The clock for sessions. It runs on while the machine is suspended. */
double boot_seconds(void);

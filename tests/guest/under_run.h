/* For bodies that run under `msrgate run`. */
#pragma once

#include "harness.h"

#define MASKED 0x20e /* bits 0 to 19 may be set */
#define READ_ONLY 0x20c
#define UNLISTED 0x20a

/* Gives group perf those registers and what pcm needs on Skylake. Later calls do nothing. */
void use_run_policy(void);
/* How many of the lines that `run` has printed so far match a shell pattern. */
unsigned lines_said(const char *pattern);
/* Asserts that the gate refuses nobody anything while alice runs the body. */
void run_unrefused(void (*body)(void));
uint64_t refusals_during(void (*body)(void));

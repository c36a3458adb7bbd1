/* loop-on CPU: moves to that CPU, runs 200,000,000 instructions there, and moves back. The kernel's
 * work to start and end the process thus stays out of a count that includes ring 0. */
#include "../counting.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* Long blocks emulate faster than run_instructions(), so fewer timer interrupts are counted too. */
static void run_in_blocks_of_200(uint64_t count)
{
    uint64_t rounds = count / 200;

    __asm__ volatile("1: .rept 198; nop; .endr; dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

int main(int argc, char **argv)
{
    cpu_set_t before, only;
    char *end = NULL;
    unsigned long cpu = argc == 2 ? strtoul(argv[1], &end, 10) : 0;

    if (!end || *end) {
        fputs("usage: loop-on CPU\n", stderr);
        return 2;
    }
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof(before), &before) ||
        sched_setaffinity(0, sizeof(only), &only)) {
        perror("loop-on");
        return 1;
    }
    run_in_blocks_of_200(LOOP_INSTRUCTIONS);
    return sched_setaffinity(0, sizeof(before), &before) != 0;
}

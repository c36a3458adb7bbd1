/* loop [INSTRUCTIONS]: runs that many instructions in user mode, by default 200,000,000. */
#include "../counting.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    char *end = "";
    long long count = argc > 1 ? strtoll(argv[1], &end, 10) : LOOP_INSTRUCTIONS;

    if (argc > 2 || *end || count < 2) {
        fputs("usage: loop [INSTRUCTIONS]\n", stderr);
        return 2;
    }
    run_instructions((uint64_t)count);
    return 0;
}

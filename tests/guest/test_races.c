/* Each race of race.h, once, under a gate that nothing disturbs. */
#include "race.h"

#include <inttypes.h>
#include <stdio.h>

static void run_once(void **state)
{
    finish(start_race(*state));
}

static int print_score(void **state)
{
    const struct score score = race_score();

    printf("    %" PRIu64 " allowed, %" PRIu64 " refused, %" PRIu64 " forbidden\n",
           score.count[ALLOWED], score.count[REFUSED], score.count[FORBIDDEN]);
    return 0;
}

int main(int argc, char **argv)
{
    const struct race *races[MAX_RACES];
    struct CMUnitTest tests[MAX_RACES];
    const size_t count = list_races(races);

    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){races[i]->name, run_once, set_up_race, print_score,
                                       (void *)races[i]};
    return run_matching(argc, argv, tests, count);
}

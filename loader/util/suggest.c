#include "util/suggest.h"

#include "util/memory.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_NAME 64

/* Insertions, deletions, changes and swaps of neighbours. */
static unsigned edit_distance(const char *a, unsigned a_length, const char *b, unsigned b_length)
{
    unsigned cost[LONGEST_NAME + 1][LONGEST_NAME + 1];

    for (unsigned i = 0; i <= a_length; i++) {
        for (unsigned j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int x = tolower((unsigned char)a[i - 1]), y = tolower((unsigned char)b[j - 1]);
            unsigned least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

            least = MIN(least, cost[i - 1][j - 1] + (x != y));
            if (i > 1 && j > 1 && x == tolower((unsigned char)b[j - 2]) &&
                y == tolower((unsigned char)a[i - 2]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    unsigned typo_length = (unsigned)strnlen(suggestion->typo, LONGEST_NAME + 1);
    unsigned name_length = (unsigned)strnlen(name, LONGEST_NAME + 1);

    if (typo_length == 0 || MAX(typo_length, name_length) > LONGEST_NAME)
        return;

    unsigned distance = edit_distance(suggestion->typo, typo_length, name, name_length);
    /* A missing or extra prefix, such as IA32_, is a likely mistake although it takes many edits to
     * correct. */
    int overlaps = MIN(typo_length, name_length) >= 3 &&
                   (strcasestr(name, suggestion->typo) || strcasestr(suggestion->typo, name));

    if (distance > MAX(typo_length / 3, 1) && !overlaps)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

char *suggestion_hint(const struct suggestion *suggestion)
{
    return suggestion->best ? xasprintf("; did you mean '%s'?", suggestion->best) : xstrdup("");
}

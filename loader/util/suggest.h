/* The nearest known name for a typo. Letter case does not count. */
#pragma once

/* Start with {.typo = text}, offer every known name, then ask for the hint. */
struct suggestion {
    const char *typo;
    const char *best; /* NULL while nothing is near; points to the name that was offered */
    unsigned distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
/* "; did you mean 'NAME'?" to end a message with, or "". The caller frees it. */
char *suggestion_hint(const struct suggestion *suggestion);

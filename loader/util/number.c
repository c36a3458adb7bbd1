#include "util/number.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int parse_number(const char *text, uint64_t max, uint64_t *number)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    const char *digits = hex ? text + 2 : text;

    if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return -EINVAL;
    errno = 0;
    uint64_t parsed = strtoull(digits, NULL, hex ? 16 : 10);
    if (errno || parsed > max)
        return -ERANGE;
    *number = parsed;
    return 0;
}

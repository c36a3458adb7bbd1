#include "util/seen.h"

#include "util/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

bool first_time(void **seen, const char *text)
{
    if (tfind(text, seen, by_text))
        return false;
    tsearch(xstrdup(text), seen, by_text);
    return true;
}

void seen_free(void **seen)
{
    tdestroy(*seen, free);
}

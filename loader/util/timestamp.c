#include "util/timestamp.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#define DAY (24.0L * 60 * 60)
#define LAST_SECOND ((long double)INT64_MAX / NS_PER_SECOND - 1)

/* Letter case matters: M is a month, and m a minute. A number with no unit is in seconds. */
static const struct {
    const char *names; /* each between spaces */
    long double seconds;
} units[] = {
    {" us usec ", 1e-6L},
    {" ms msec ", 1e-3L},
    {"  s sec second seconds ", 1},
    {" m min minute minutes ", 60},
    {" h hr hour hours ", 3600},
    {" d day days ", DAY},
    {" w week weeks ", 7 * DAY},
    {" M month months ", 365.25L / 12 * DAY},
    {" y year years ", 365.25L * DAY},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* Reads digits with an optional fraction. strtold alone would also take signs, hex and "inf". */
static bool take_decimal(const char **text, long double *number)
{
    const size_t length = strspn(*text, "0123456789.");
    AUTO_FREE char *digits = xasprintf("%.*s", (int)length, *text);
    char *end;

    *number = strtold(digits, &end);
    *text += length;
    return length && !*end;
}

/* 0 if the letters name no unit. */
static long double take_unit(const char **text)
{
    int length = 0;

    while (isalpha((unsigned char)(*text)[length]))
        length++;
    AUTO_FREE char *word = xasprintf(" %.*s ", length, *text);

    *text += length;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strstr(units[i].names, word))
            return units[i].seconds;
    }
    return 0;
}

/* "1h 30min", "2 hours" */
static bool parse_span(const char *text, long double *seconds)
{
    *seconds = 0;
    do {
        long double number, unit;

        text = skip_spaces(text);
        if (!take_decimal(&text, &number))
            return false;
        text = skip_spaces(text);
        if (!(unit = take_unit(&text)))
            return false;
        *seconds += number * unit;
    } while (*skip_spaces(text));
    return true;
}

/* Cuts the suffix off, if the text ends with it. */
static bool take_suffix(char *text, const char *suffix)
{
    const size_t length = strlen(text), cut = strlen(suffix);

    if (length < cut || strcasecmp(text + length - cut, suffix) != 0)
        return false;
    text[length - cut] = '\0';
    return true;
}

/* Leaves both as they are unless the text starts in this format. */
static bool take_fields(const char **text, const char *format, struct tm *fields)
{
    struct tm read = *fields;
    const char *end = strptime(*text, format, &read);

    if (end) {
        *text = end;
        *fields = read;
    }
    return end;
}

/* A date that does not exist, or is not on the weekday that precedes it, is refused. */
static bool take_date(const char **text, struct tm *fields)
{
    struct tm named = {.tm_wday = -1}, real;
    const char *rest = *text;

    take_fields(&rest, "%a ", &named);
    /* %Y would take 26 for the year 26. */
    if (!take_fields(&rest, strspn(rest, "0123456789") == 2 ? "%y-%m-%d" : "%Y-%m-%d", fields))
        return false;
    real = *fields;
    timegm(&real);
    if (real.tm_mday != fields->tm_mday || (named.tm_wday >= 0 && named.tm_wday != real.tm_wday))
        return false;
    *text = rest + (*rest == 'T' && rest[1]);
    return true;
}

/* A day, a time of day, or both; then perhaps an offset. What is left out is today's midnight. */
static bool parse_calendar(const char *text, bool utc, time_t now, long double *seconds)
{
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    const char *const start = text;
    long double fraction = 0;
    struct tm fields;

    (utc ? gmtime_r : localtime_r)(&now, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    for (int i = 0; i < (int)COUNT_OF(days); i++) {
        if (strcasecmp(text, days[i]) == 0) {
            fields.tm_mday += i - 1;
            text += strlen(text);
        }
    }
    take_date(&text, &fields);
    if (!take_fields(&text, " %H:%M:%S", &fields))
        take_fields(&text, " %H:%M", &fields);
    else if (*text == '.' && !take_decimal(&text, &fraction))
        return false;
    if (text == start)
        return false;
    const bool has_offset = !utc && take_fields(&text, " %z", &fields);
    const long offset = has_offset ? fields.tm_gmtoff : 0;

    fields.tm_isdst = -1;
    *seconds = (long double)((utc || has_offset ? timegm : mktime)(&fields) - offset) + fraction;
    return !*text;
}

static bool parse_seconds(char *text, time_t now, long double *seconds)
{
    long double span = 0;
    bool valid = true;

    if (*text == '@')
        return parse_span(text + 1, seconds);
    if (*text == '-' || take_suffix(text, " ago")) {
        valid = parse_span(text + (*text == '-'), &span);
        span = -span;
    } else if (*text == '+' || take_suffix(text, " left")) {
        valid = parse_span(text + (*text == '+'), &span);
    } else if (strcasecmp(text, "now") != 0) {
        return parse_calendar(text, take_suffix(text, " UTC"), now, seconds);
    }
    *seconds = (long double)now + span;
    return valid;
}

int parse_timestamp(const char *text, time_t now, int64_t *ns)
{
    AUTO_FREE char *copy = xstrdup(skip_spaces(text));
    long double seconds;

    while (take_suffix(copy, " "))
        continue;
    if (!parse_seconds(copy, now, &seconds) || seconds > LAST_SECOND)
        return -EINVAL;
    *ns = seconds < 0 ? 0 : (int64_t)(seconds * NS_PER_SECOND + 0.5L);
    return 0;
}

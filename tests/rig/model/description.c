#include "description.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

enum {
    MAX_INCLUDE_DEPTH = 8,
};

struct description description;

struct line {
    const char *path;
    unsigned number;
    char *rest;
    bool on[CORE_TYPES];
};

static const char *const kind_names[KINDS] = {
    [KIND_ABSENT] = "absent",
    [KIND_PLAIN] = "plain",
    [KIND_QEMU] = "qemu",
    [KIND_TSC] = "tsc",
    [KIND_ENERGY] = "energy",
    [KIND_BOX_SETTING] = "box-setting",
    [KIND_BOX_COUNTER] = "box-counter",
    [KIND_BOX_GLOBAL] = "box-global",
    [KIND_FREE_RUNNING] = "free-running",
    [KIND_SELECT] = "select",
    [KIND_COUNTER] = "counter",
    [KIND_COUNTER_32] = "counter-32",
    [KIND_FIXED_COUNTER] = "fixed-counter",
    [KIND_FIXED_CONTROL] = "fixed-control",
    [KIND_GLOBAL_CONTROL] = "global-control",
    [KIND_STATUS] = "status",
    [KIND_STATUS_CLEAR] = "status-clear",
    [KIND_STATUS_SET] = "status-set",
    [KIND_IN_USE] = "in-use",
};
static const char *const scope_names[SCOPES] = {"thread", "core", "die", "package"};
static const char *const output_names[] = {"eax", "ebx", "ecx", "edx"};

static _Noreturn void reject(const struct line *line, const char *problem, const char *word)
{
    fprintf(stderr, "model: %s:%u: %s: %s\n", line->path, line->number, problem, word);
    _Exit(1);
}

static char *next_word(struct line *line)
{
    return strtok_r(NULL, SPACES, &line->rest);
}

static char *required_word(struct line *line, const char *what)
{
    char *word = next_word(line);

    if (!word)
        reject(line, "missing", what);
    return word;
}

/* Ends `word` at the separator. Returns what followed it, or NULL if there is none. */
static char *split(char *word, const char *separator)
{
    char *found = strstr(word, separator);

    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

static uint64_t number(const struct line *line, const char *word, uint64_t max)
{
    char *end;

    errno = 0;
    uint64_t value = strtoull(word, &end, 0);
    if (!isdigit((unsigned char)*word) || *end)
        reject(line, "not a number", word);
    if (errno || value > max)
        reject(line, "too large", word);
    return value;
}

static unsigned choice(const struct line *line, const char *word, const char *const *names,
                       size_t count)
{
    for (unsigned i = 0; i < count; i++)
        if (!strcmp(word, names[i]))
            return i;
    reject(line, "unknown word", word);
}

/* The index of the first register at or above `address`. */
static size_t place_of(uint32_t address)
{
    size_t low = 0, high = description.msr_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (description.msrs[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct msr *find_msr(uint32_t address)
{
    size_t place = place_of(address);
    struct msr *msr = &description.msrs[place];

    return place < description.msr_count && msr->address == address ? msr : NULL;
}

static struct msr *find_or_add_msr(const struct line *line, uint32_t address)
{
    size_t place = place_of(address);
    struct msr *msr = &description.msrs[place];

    if (find_msr(address))
        return msr;
    if (description.msr_count == COUNT_OF(description.msrs))
        reject(line, "too many", "registers");
    memmove(msr + 1, msr, (description.msr_count++ - place) * sizeof(*msr));
    *msr = (struct msr){.address = address};
    return msr;
}

/* NULL unless the attribute is one of the uncore's. */
static uint64_t *box_attribute(struct definition *definition, const char *name)
{
    static const char *const names[] = {"select", "control", "enable", "global",
                                        "sticks", "freeze",  "thaw",   "clear"};
    uint64_t *const places[] = {&definition->select, &definition->control, &definition->enable,
                                &definition->global, &definition->sticks,  &definition->freeze,
                                &definition->thaw,   &definition->clear};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return places[i];
    return NULL;
}

static void set_attribute(const struct line *line, struct definition *definition, unsigned index,
                          const char *name, const char *value)
{
    if (!strcmp(name, "kind")) {
        definition->kind = choice(line, value, kind_names, KINDS);
        definition->index = index;
        if (definition->kind > KIND_FREE_RUNNING && index >= MAX_COUNTERS)
            reject(line, "too many", "counters");
    } else if (!strcmp(name, "scope")) {
        definition->scope = choice(line, value, scope_names, SCOPES);
    } else if (!strcmp(name, "write")) {
        definition->writable = true;
        definition->write_mask = strcmp(value, "all") ? number(line, value, UINT64_MAX) : ~0ULL;
    } else if (!strcmp(name, "value")) {
        definition->value = number(line, value, UINT64_MAX);
    } else if (!strcmp(name, "width")) {
        definition->width = number(line, value, 64);
    } else if (!strcmp(name, "event")) {
        definition->event = number(line, value, UINT64_MAX);
    } else if (!strcmp(name, "watts")) {
        definition->watts = number(line, value, UINT32_MAX);
    } else if (!strcmp(name, "unit")) {
        definition->unit = number(line, value, 31);
    } else if (box_attribute(definition, name)) {
        *box_attribute(definition, name) = number(line, value, UINT64_MAX);
    } else {
        reject(line, "unknown attribute", name);
    }
}

/* msr FIRST[-LAST[/STEP]][*TIMES+STRIDE] [NAME=VALUE]... */
static void read_msr_line(struct line *line)
{
    char *first_text = required_word(line, "address");
    char *times_text = split(first_text, "*"),
         *stride_text = times_text ? split(times_text, "+") : NULL;
    const uint64_t times = times_text ? number(line, times_text, MAX_CPUS) : 1;
    const uint64_t stride = stride_text ? number(line, stride_text, UINT16_MAX) : 0;
    char *step_text = split(first_text, "/"), *last_text = split(first_text, "-");
    uint64_t first = number(line, first_text, UINT32_MAX);
    uint64_t last = last_text ? number(line, last_text, UINT32_MAX) : first;
    uint64_t step = step_text ? number(line, step_text, UINT32_MAX) : 1;
    char *names[16], *values[COUNT_OF(names)];
    size_t count = 0;

    if (last < first || !step)
        reject(line, "empty range", first_text);
    for (char *word; (word = next_word(line)); count++) {
        if (count == COUNT_OF(names))
            reject(line, "too many", "attributes");
        names[count] = word;
        values[count] = split(word, "=");
        if (!values[count])
            reject(line, "not NAME=VALUE", word);
    }

    const uint64_t in_range = (last - first) / step + 1;

    for (unsigned index = 0; index < times * in_range; index++) {
        struct msr *msr = find_or_add_msr(
            line, (uint32_t)(first + index % in_range * step + index / in_range * stride));

        for (unsigned type = 0; type < CORE_TYPES; type++) {
            if (!line->on[type])
                continue;
            if (msr->on[type].kind == KIND_ABSENT)
                msr->on[type] = (struct definition){.kind = KIND_PLAIN, .width = 64};
            for (size_t i = 0; i < count; i++)
                set_attribute(line, &msr->on[type], index, names[i], values[i]);
        }
    }
}

static void add_cpuid_change(const struct line *line, struct cpuid_change change)
{
    if (description.cpuid_change_count == COUNT_OF(description.cpuid_changes))
        reject(line, "too many", "changes to CPUID");
    memcpy(change.on, line->on, sizeof(change.on));
    description.cpuid_changes[description.cpuid_change_count++] = change;
}

/* cpuid LEAF[.SUBLEAF] [OUTPUT=VALUE | OUTPUT+=BITS | OUTPUT-=BITS]... */
static void read_cpuid_line(struct line *line)
{
    char *leaf = required_word(line, "leaf"), *subleaf = split(leaf, ".");
    struct cpuid_change change = {
        .leaf = (uint32_t)number(line, leaf, UINT32_MAX),
        .subleaf = subleaf ? (uint32_t)number(line, subleaf, UINT32_MAX) : 0,
        .every_subleaf = !subleaf,
    };

    for (char *word, *value; (word = next_word(line));) {
        if ((value = split(word, "+="))) {
            change.keep = UINT32_MAX;
            change.set = (uint32_t)number(line, value, UINT32_MAX);
        } else if ((value = split(word, "-="))) {
            change.keep = ~(uint32_t)number(line, value, UINT32_MAX);
            change.set = 0;
        } else if ((value = split(word, "="))) {
            change.keep = 0;
            change.set = (uint32_t)number(line, value, UINT32_MAX);
        } else {
            reject(line, "not OUTPUT=VALUE", word);
        }
        change.output = choice(line, word, output_names, COUNT_OF(output_names));
        add_cpuid_change(line, change);
    }
}

/* name TEXT. Three CPUID leaves spell it. */
static void read_name_line(struct line *line)
{
    const char *name = strtok_r(NULL, "\r\n", &line->rest);
    uint32_t words[12] = {0};

    if (!name || strlen(name) >= sizeof(words))
        reject(line, "must have 1 to 47 characters", "name");
    memcpy(words, name, strlen(name) + 1);
    for (unsigned i = 0; i < COUNT_OF(words); i++)
        add_cpuid_change(line, (struct cpuid_change){.leaf = 0x80000002 + i / 4,
                                                     .every_subleaf = true,
                                                     .output = i % 4,
                                                     .set = words[i]});
}

/* event CODE RATE, or traffic CODE RATE */
static void read_rate_line(struct line *line, struct event *events, size_t *count)
{
    if (*count == COUNT_OF(description.events))
        reject(line, "too many", "events");

    struct event *event = &events[(*count)++];

    event->code = number(line, required_word(line, "event code"), UINT64_MAX);
    event->rate = number(line, required_word(line, "rate"), UINT32_MAX);
}

static uint64_t rate_among(const struct event *events, size_t count, uint64_t code)
{
    /* Backwards, since a later line overrides an earlier one. */
    while (count-- > 0)
        if (events[count].code == code)
            return events[count].rate;
    return 0;
}

uint64_t event_rate(uint64_t code)
{
    return rate_among(description.events, description.event_count, code);
}

uint64_t traffic_rate(uint64_t code)
{
    return rate_among(description.traffic, description.traffic_count, code);
}

/* include FILE, named relative to the file that includes it */
static void read_include_line(struct line *line)
{
    static unsigned depth;
    const char *name = required_word(line, "file"), *slash = strrchr(line->path, '/');
    char path[PATH_MAX];

    if (++depth > MAX_INCLUDE_DEPTH)
        reject(line, "includes nest too deeply", name);
    snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - line->path) : 0, line->path,
             name);
    read_description(path);
    depth--;
}

static void read_line(struct line *line, char *text)
{
    split(text, "#");
    const char *word = strtok_r(text, SPACES, &line->rest);

    if (!word)
        return;
    line->on[BIG] = strcmp(word, "little:") != 0;
    line->on[LITTLE] = strcmp(word, "big:") != 0;
    if (!line->on[BIG] || !line->on[LITTLE]) {
        word = required_word(line, "msr or cpuid");
        if (strcmp(word, "msr") != 0 && strcmp(word, "cpuid") != 0)
            reject(line, "cannot differ between cores", word);
    }
    if (!strcmp(word, "msr"))
        read_msr_line(line);
    else if (!strcmp(word, "cpuid"))
        read_cpuid_line(line);
    else if (!strcmp(word, "name"))
        read_name_line(line);
    else if (!strcmp(word, "event"))
        read_rate_line(line, description.events, &description.event_count);
    else if (!strcmp(word, "traffic"))
        read_rate_line(line, description.traffic, &description.traffic_count);
    else if (!strcmp(word, "include"))
        read_include_line(line);
    else if (!strcmp(word, "log-faults"))
        description.log_faults = true;
    else if (!strcmp(word, "qemu"))
        required_word(line, "QEMU's model"); /* tests/rig/guest reads this line */
    else
        reject(line, "unknown statement", word);
    if ((word = next_word(line)))
        reject(line, "unexpected word", word);
}

void read_description(const char *path)
{
    struct line line = {.path = path};
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    if (!file)
        reject(&line, "cannot open", strerror(errno));
    while (getline(&text, &size, file) >= 0) {
        line.number++;
        read_line(&line, text);
    }
    free(text);
    fclose(file);
}

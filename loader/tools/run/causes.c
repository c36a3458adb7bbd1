#include "tools/run/causes.h"

#include "compile/profiles.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#define MAX_COMMAND_LINE (1 << 20)

static const struct known_register *present_register(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = machine_register(machine, msr);

    return reg && machine_has_register(machine, reg) ? reg : NULL;
}

bool is_box_register(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = present_register(machine, msr);

    return reg && reg->type->of_box;
}

static bool profile_lists(const char *name, const struct register_type *type)
{
    const struct profile *profile = built_in_profile(name);

    for (size_t i = 0; i < profile->entry_count; i++) {
        if (profile->entries[i].type == type)
            return true;
    }
    return false;
}

/* Where Intel puts boxes. This only chooses the words, so it need not be exact. */
static bool lies_among_boxes(uint32_t msr)
{
    return (msr >= 0x700 && msr < 0x770) || (msr >= 0xa00 && msr < 0xc00) ||
           (msr >= 0xe00 && msr < 0x1100) || (msr >= 0x2000 && msr < 0x4000);
}

char *common_cause(const struct machine *machine, uint32_t msr)
{
    /* No other profile includes these, so they are the ones that a site leaves out. */
    static const char *const opt_in[] = {"energy", "uncore", "rdt"};
    const struct known_register *reg = present_register(machine, msr);

    for (size_t i = 0; reg && i < COUNT_OF(opt_in); i++) {
        if (profile_lists(opt_in[i], reg->type))
            return xasprintf("the profile `%s` is missing, or lacks it on this machine (said once "
                             "for all its registers)",
                             opt_in[i]);
    }
    if (!reg && machine_has(machine, "intel") && lies_among_boxes(msr))
        return xstrdup("no profile has this part of the uncore (said once for all such parts)");
    return NULL;
}

static bool matches_any(const char *word, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, word, 0) != 0)
        patterns++;
    return *patterns;
}

bool wants_memory_controllers(const struct machine *machine, pid_t tool)
{
    static const char *const pcm[] = {"pcm", "pcm.x", "pcm-memory*", NULL};
    static const char *const likwid_groups[] = {"MEM*", "CACHES", "*HBM*", "*:MBOX*", NULL};
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", tool), *words = NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;

    if (!machine_has(machine, "intel") || fd < 0 ||
        file_read_all(fd, MAX_COMMAND_LINE, &words, &size))
        return false;
    if (matches_any(basename(words), pcm))
        return true;
    /* It is a script, so its interpreter comes first. */
    if (!memmem(words, size, "likwid-perfctr", strlen("likwid-perfctr")))
        return false;
    for (const char *word = words, *next; (next = word + strlen(word) + 1) < words + size;
         word = next) {
        if ((strcmp(word, "-g") == 0 || strcmp(word, "--group") == 0) &&
            matches_any(next, likwid_groups))
            return true;
    }
    return false;
}

/* Opening, counting and removing pins. */
#include "gate/internal.h"
#include "gate/lifecycle.h"

#include "gate/live.h"
#include "gate/mounts.h"
#include "gate/perf/holds.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <ftw.h>
#include <glob.h>
#include <sys/stat.h>

#define DETACH_POLL_US 5000
#define DETACH_POLLS 2000
/* A symbolic link whose text is the number of links in the set. Layout 2 lacks it. */
#define LINK_COUNT "/links"
#define EVERY_LINK "/link_*"

int pin_open(const char *name)
{
    AUTO_FREE char *path = xasprintf(PINS_IN_FORCE "/%s", name);

    return bpf_obj_get(path);
}

static size_t count_matches(const char *pattern)
{
    AUTO(globfree) glob_t found = {0};

    glob(pattern, GLOB_NOSORT, NULL, &found);
    return found.gl_pathc;
}

int pins_count_links(void)
{
    AUTO_FREE char *count = xasprintf("%zu", count_matches(PINS_IN_TRANSIT EVERY_LINK));

    if (symlink(count, PINS_IN_TRANSIT LINK_COUNT))
        return system_failure("cannot make %s", PINS_IN_TRANSIT LINK_COUNT);
    return 0;
}

bool pins_lack_a_link(void)
{
    char count[16] = "";

    return readlink(PINS_IN_FORCE LINK_COUNT, count, sizeof(count) - 1) > 0 &&
           count_matches(PINS_IN_FORCE EVERY_LINK) < strtoul(count, NULL, 10);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) && errno != ENOENT)
        return system_failure("cannot remove %s", path);
    return 0;
}

uint32_t program_of_link(int link)
{
    struct bpf_link_info info = {0};
    uint32_t size = sizeof(info);

    return link < 0 || bpf_obj_get_info_by_fd(link, &info, &size) ? 0 : info.prog_id;
}

static bool program_exists(uint32_t id)
{
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);

    return program >= 0;
}

static uint32_t id_of_program(int program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    return program < 0 || bpf_obj_get_info_by_fd(program, &info, &size) ? 0 : info.id;
}

static void list_programs(const char *pattern, uint32_t (*id_of)(int), uint32_t **ids,
                          size_t *count)
{
    AUTO(globfree) glob_t pins = {0};

    glob(pattern, 0, NULL, &pins);
    for (size_t i = 0; i < pins.gl_pathc; i++) {
        AUTO_CLOSE int pinned = bpf_obj_get(pins.gl_pathv[i]);

        *APPEND(*ids, *count) = id_of(pinned);
    }
}

int pins_remove_transit(void)
{
    AUTO_FREE uint32_t *programs = NULL;
    size_t count = 0;

    list_programs(PINS_IN_TRANSIT EVERY_LINK, program_of_link, &programs, &count);
    list_programs(PINS_IN_TRANSIT "/" PROGRAM_PREFIX "*", id_of_program, &programs, &count);

    int error = remove_tree(PINS_IN_TRANSIT);

    /* Removing a pin only schedules the program's detachment. If a `load` followed at once, the
     * old programs would still be running with their old maps, and would refuse what the new gate
     * allows. So we wait until the kernel has freed them. */
    for (unsigned polls = 0; !error && count && polls < DETACH_POLLS; polls++) {
        while (count && !program_exists(programs[count - 1]))
            count--;
        if (count)
            usleep(DETACH_POLL_US);
    }
    return error;
}

int pins_remove_all(void)
{
    int error = pins_remove_transit() ?: live_remove();

    /* Unmounting would not end the reservations, since other mounts of the file system may exist.
     */
    if (!error)
        error = remove_tree(HOLDS_PIN);
    return error ?: mounts_remove() ?: remove_tree(RUN_DIRECTORY);
}

bool gate_has_programs(void)
{
    return access(PINS_IN_FORCE, F_OK) == 0;
}

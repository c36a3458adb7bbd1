#include "gate/restated.h"

#include "gate/live.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* The id of the map, and then the plan. The kernel numbers maps in sequence. */
#define RESTATED_PATH RUN_DIRECTORY "/restated"

static int map_in_force(const struct gate *gate, uint32_t *id)
{
    const uint32_t only_slot = 0;

    if (bpf_map_lookup_elem(gate->maps[MAP_POLICY], &only_slot, id))
        return system_failure("cannot find the policy in force");
    return 0;
}

static int save(const struct gate *gate, const char *plan, size_t plan_size)
{
    AUTO_FREE char *content = NULL;
    size_t size;
    uint32_t id;
    int error = map_in_force(gate, &id);

    if (error)
        return error;
    FILE *stream = xopen_memstream(&content, &size);

    array_write(stream, &id, 1, sizeof(id));
    array_write(stream, plan, plan_size, 1);
    fclose(stream);
    return file_replace(RESTATED_PATH, content, size, 0600);
}

int gate_restate(struct gate *gate, struct plan *plan)
{
    size_t size, present_size;
    AUTO_FREE char *content = plan_format(plan, &size);
    AUTO_FREE char *present = plan_format(&gate->plan, &present_size);

    if (size == present_size && memcmp(content, present, size) == 0)
        return 0;
    int error = save(gate, content, size);

    if (error)
        return error;
    plan_free(&gate->plan);
    gate->plan = *plan;
    *plan = (struct plan){0};
    live_update(&gate->plan);
    return 0;
}

void restated_read(const struct gate *gate, struct plan *plan)
{
    AUTO_CLOSE int fd = open(RESTATED_PATH, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *content = NULL;
    struct plan restated = {0};
    struct stat file;
    size_t size = 0;
    uint32_t id;

    if (fd < 0 || fstat(fd, &file) || file_read_all(fd, (size_t)file.st_size, &content, &size) ||
        size <= sizeof(id) || map_in_force(gate, &id) || memcmp(content, &id, sizeof(id)) != 0 ||
        plan_parse(RESTATED_PATH, content + sizeof(id), size - sizeof(id), &restated))
        return;
    plan_free(plan);
    *plan = restated;
}

void restated_remove(void)
{
    unlink(RESTATED_PATH);
}

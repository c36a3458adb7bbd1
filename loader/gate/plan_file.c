/* A stored plan is a header, and then the plan's arrays as they lie in memory. */
#include "gate/plan_file.h"

#include "gate/layout2.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <string.h>

PINNED_SIZE(struct plan_grant, 896);
PINNED_SIZE(struct plan_binding, 520);
PINNED_SIZE(struct plan_ruleset, 8);
PINNED_SIZE(struct plan_rule, 40);
PINNED_SIZE(struct plan_monitor, 144);
PINNED_SIZE(struct plan_kept, 16);
PINNED_SIZE(struct plan_mention, 12);
PINNED_SIZE(struct plan_skipped, 20);
PINNED_SIZE(struct plan_profile, 32);
PINNED_SIZE(struct plan_profile_part, 8);

#define MAGIC "msrgate"

/* The files of every layout begin with this. */
struct signature {
    char magic[sizeof(MAGIC)];
    uint32_t layout;
};

struct file_header {
#define DECLARE_COUNT(array, count) uint32_t count;
    PLAN_ARRAYS(DECLARE_COUNT)
    uint8_t pause_watchdog;
    uint8_t audit_writes;
    uint8_t spare[14];
    char cpu_id[sizeof((struct plan){0}.cpu_id)];
    char source[sizeof((struct plan){0}.source)];
};
PINNED_SIZE(struct file_header, 1168);

char *plan_format(const struct plan *plan, size_t *size)
{
    const struct signature signature = {MAGIC, PLAN_LAYOUT};
    struct file_header header = {.pause_watchdog = plan->pause_watchdog,
                                 .audit_writes = plan->audit_writes};
    char *content = NULL;
    FILE *stream = xopen_memstream(&content, size);

    memcpy(header.cpu_id, plan->cpu_id, sizeof(header.cpu_id));
    memcpy(header.source, plan->source, sizeof(header.source));
#define SET_COUNT(array, count) header.count = (uint32_t)plan->count;
    PLAN_ARRAYS(SET_COUNT)
    array_write(stream, &signature, 1, sizeof(signature));
    array_write(stream, &header, 1, sizeof(header));
#define WRITE_ARRAY(array, count) \
    array_write(stream, plan->array, plan->count, sizeof(*plan->array));
    PLAN_ARRAYS(WRITE_ARRAY)
    fclose(stream);
    return content;
}

/* The file's layout, or 0 if it is no plan. */
static uint32_t read_signature(FILE *stream)
{
    struct signature signature;

    if (fread(&signature, sizeof(signature), 1, stream) != 1 ||
        memcmp(signature.magic, MAGIC, sizeof(MAGIC)) != 0)
        return 0;
    return signature.layout;
}

char *plan_format_live(const struct plan *plan, size_t *size)
{
    AUTO_FCLOSE FILE *present = fopen(LIVE_PLAN_PATH, "re");
    struct plan public_part = *plan;

    /* Kept values are the contents of registers, which not everyone may read. */
    public_part.kept_count = 0;
    if (!present || read_signature(present) != 2)
        return plan_format(&public_part, size);
    const struct signature signature = {MAGIC, 2};
    size_t inner_size = 0;
    AUTO_FREE char *inner = plan_format(&public_part, &inner_size);
    char *content = NULL;
    FILE *stream = xopen_memstream(&content, size);

    array_write(stream, &signature, 1, sizeof(signature));
    layout2_write_envelope(stream, &public_part, inner, inner_size);
    fclose(stream);
    return content;
}

/* Reads what follows the signature. False if the file ends early. */
static bool read_plan(FILE *stream, struct plan *plan)
{
    struct file_header header;
    bool whole = true;

    if (fread(&header, sizeof(header), 1, stream) != 1)
        return false;
    plan->pause_watchdog = header.pause_watchdog;
    plan->audit_writes = header.audit_writes;
    memcpy(plan->cpu_id, header.cpu_id, sizeof(plan->cpu_id) - 1);
    memcpy(plan->source, header.source, sizeof(plan->source) - 1);
#define READ_ARRAY(array, count) \
    plan->count = header.count;  \
    plan->array = array_read(stream, header.count, sizeof(*plan->array), &whole);
    PLAN_ARRAYS(READ_ARRAY)
    return whole;
}

/* If the plan is only an envelope (see layout2.h), replaces it with the plan inside. */
static bool open_envelope(struct plan *plan)
{
    const struct signature inner = {MAGIC, PLAN_LAYOUT};

    if (plan->text_size <= sizeof(inner) || memcmp(plan->text, &inner, sizeof(inner)) != 0)
        return true;
    AUTO(plan_free) struct plan envelope = *plan;
    AUTO_FCLOSE FILE *stream =
        fmemopen((char *)envelope.text + sizeof(inner), envelope.text_size - sizeof(inner), "r");

    *plan = (struct plan){0};
    return stream && read_plan(stream, plan);
}

int plan_parse(const char *name, char *content, size_t size, struct plan *plan)
{
    AUTO_FCLOSE FILE *stream = fmemopen(content, size, "r");
    struct plan loaded = {0};

    if (!stream)
        return system_failure("cannot read %s", name);
    uint32_t layout = read_signature(stream);

    if (!layout)
        return failure(-EINVAL, "%s is not a plan of msrgate's", name);
    if (layout != PLAN_LAYOUT && layout != 2)
        return failure(-EPROTO, "%s has layout %u, and this msrgate knows layouts 2 to %d", name,
                       layout, PLAN_LAYOUT);
    bool whole = layout == 2 ? layout2_read_plan(stream, &loaded) && open_envelope(&loaded)
                             : read_plan(stream, &loaded);

    if (!whole || fgetc(stream) != EOF || loaded.monitor_count > MAX_MONITORS) {
        plan_free(&loaded);
        return failure(-EINVAL, "%s is damaged", name);
    }
    *plan = loaded;
    return 0;
}

bool live_is_outdated(void)
{
    struct stat mount;

    return stat(PIN_ROOT, &mount) == 0 && (mount.st_mode & LIVE_IS_OUTDATED);
}

/* With /run full, the live plan is written over while it is marked as out of date. So the mark
 * tells of a write that began before our first look at the file, and the file's time of any later
 * one. Returns -EAGAIN for that. */
static int read_once(const char *path, char **content, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat before = {0}, after = {0};
    int error = fd < 0 || fstat(fd, &before) ? -errno : 0;

    if (strcmp(path, LIVE_PLAN_PATH) == 0 && live_is_outdated())
        return -ESTALE;
    if (error)
        return error;
    error = file_read_all(fd, (size_t)before.st_size, content, size);
    if (fstat(fd, &after))
        return -errno;
    return memcmp(&before.st_mtim, &after.st_mtim, sizeof(after.st_mtim)) != 0 ? -EAGAIN : error;
}

int plan_load(const char *path, struct plan *plan)
{
    for (;;) {
        AUTO_FREE char *content = NULL;
        size_t size = 0;
        int error = read_once(path, &content, &size);

        if (error == -EAGAIN)
            continue;
        if (error == -ESTALE)
            notice("cannot tell what is granted now, because root could not bring %s up to date",
                   path);
        else if (error && error != -ENOENT)
            report_errno(error, "cannot read %s", path);
        return error ?: plan_parse(path, content, size, plan);
    }
}

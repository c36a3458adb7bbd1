#include "tools/cdi/cdi.h"

#include "bpf/abi.h"
#include "tools/run/program.h"
#include "util/cleanup.h"
#include "util/cpuset.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/paths.h"
#include "util/report.h"

#include <link.h>
#include <string.h>

#define CDI_VERSION "0.5.0" /* the first with hostPath */
#define INSIDE "/usr/local"
/* The Makefile has msrgate look for its libraries here first. The folder exists only in containers.
 */
#define LIBRARIES_INSIDE INSIDE "/lib/msrgate/host"

/* A path is no display text, so its bytes stay as they are. */
static void add_path(struct json_object *object, const char *key, const char *path)
{
    json_object_object_add(object, key, json_object_new_string(path));
}

/* The runtime makes the node afresh, without the ACL. So any uid in the container may reach the
 * driver, and the gate alone decides. A rootless container gets the host's own node. */
static void add_node(struct json_object *nodes, unsigned cpu, const char *suffix)
{
    struct json_object *node = json_append_object(nodes);
    AUTO_FREE char *on_host = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO_FREE char *inside = xasprintf("%s%s", on_host, suffix);

    add_path(node, "path", inside);
    add_path(node, "hostPath", on_host);
    json_add_text(node, "type", "c");
    json_add_number(node, "major", MSR_DEVICE_MAJOR);
    json_add_number(node, "minor", cpu);
    json_add_number(node, "fileMode", 0666);
    json_add_text(node, "permissions", "rw");
}

static struct json_object *add_device(struct json_object *devices, const char *name)
{
    struct json_object *device = json_append_object(devices);

    json_add_text(device, "name", name);
    return json_add_array(json_add_object(device, "containerEdits"), "deviceNodes");
}

static void add_devices(struct json_object *devices, const struct cpuset *cpus)
{
    static const char *const suffixes[] = {"", "_safe"};
    struct json_object *all = add_device(devices, "all");

    FOR_EACH_CPU (cpu, cpus) {
        AUTO_FREE char *name = xasprintf("cpu%u", cpu);
        struct json_object *one = add_device(devices, name);

        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            add_node(all, cpu, suffixes[i]);
            add_node(one, cpu, suffixes[i]);
        }
    }
}

static void add_mount(struct json_object *mounts, const char *on_host, const char *inside)
{
    static const char *const flags[] = {"ro", "nosuid", "nodev", "bind"};
    struct json_object *mount = json_append_object(mounts);

    add_path(mount, "hostPath", on_host);
    add_path(mount, "containerPath", inside);
    struct json_object *options = json_add_array(mount, "options");

    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_object_array_add(options, json_object_new_string(flags[i]));
}

/* These must match the container's own dynamic loader. */
static bool is_part_of_libc(const char *name)
{
    static const char *const parts[] = {"ld-linux", "libc.so",       "libm.so", "libdl.so",
                                        "librt.so", "libpthread.so", "libnss_", "libmsrgate-run"};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strncmp(name, parts[i], strlen(parts[i])) == 0)
            return true;
    }
    return false;
}

static int add_library(struct dl_phdr_info *library, size_t size, void *mounts)
{
    const char *path = library->dlpi_name;

    (void)size;
    if (path[0] == '/' && !is_part_of_libc(basename(path))) {
        AUTO_FREE char *inside = xasprintf(LIBRARIES_INSIDE "/%s", basename(path));

        add_mount(mounts, path, inside);
    }
    return 0;
}

int cdi_describe(char **text)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *library = NULL;
    struct cpuset online;
    int error = program_find_library(&library) ?: cpuset_read("online", &online);

    if (error)
        return error;
    struct json_object *file = json_object_new_object();

    json_add_text(file, "cdiVersion", CDI_VERSION);
    json_add_text(file, "kind", CDI_KIND);
    add_devices(json_add_array(file, "devices"), &online);

    struct json_object *mounts = json_add_array(json_add_object(file, "containerEdits"), "mounts");

    add_mount(mounts, PUBLIC_DIRECTORY, RUN_DIRECTORY);
    add_mount(mounts, program, INSIDE "/bin/msrgate");
    add_mount(mounts, library, INSIDE "/lib/msrgate/" RUN_LIBRARY);
    dl_iterate_phdr(add_library, mounts);
    *text = json_line(file);
    return 0;
}

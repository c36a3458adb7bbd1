#include "tools/selftest/environment.h"

#include "cpu/probe/probe.h"
#include "gate/plan_file.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>

/* The first CPU's value for a key of /proc/cpuinfo, or NULL. */
static char *cpuinfo_value(const char *key)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0, length = strlen(key);

    while (file && getline(&line, &size, file) > 1) {
        char *value = strstr(line, ": ");

        if (value && strncmp(line, key, length) == 0 && line[length] == '\t') {
            value[strcspn(value, "\n")] = '\0';
            return xstrdup(value + 2);
        }
    }
    return NULL;
}

static void add_and_free(struct json_object *object, const char *key, char *text)
{
    json_add_optional(object, key, text);
    free(text);
}

static void add_cpu(struct json_object *object)
{
    AUTO(plan_free) struct plan plan = {0};
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO_FREE char *flags = cpuinfo_value("flags");
    bool assumed = plan_load(LIVE_PLAN_PATH, &plan) == 0 && *plan.cpu_id;

    json_add_optional(object, "cpu_id", machine_open(NULL, &machine) ? NULL : machine_id(machine));
    json_add_optional(object, "assumed_cpu_id", assumed ? plan.cpu_id : NULL);
    add_and_free(object, "cpu_name", cpuinfo_value("model name"));
    add_and_free(object, "stepping", cpuinfo_value("stepping"));
    add_and_free(object, "microcode", cpuinfo_value("microcode"));
    json_add_bool(object, "hypervisor", flags && strstr(flags, " hypervisor"));
}

void json_add_environment(struct json_object *object)
{
    static const struct {
        const char *key, *path;
    } files[] = {
        {"kernel", "/proc/sys/kernel/osrelease"},
        {"kernel_build", "/proc/sys/kernel/version"},
        {"online_cpus", "/sys/devices/system/cpu/online"},
        {"smt", "/sys/devices/system/cpu/smt/control"},
        {"nmi_watchdog", "/proc/sys/kernel/nmi_watchdog"},
        {"lockdown", "/sys/kernel/security/lockdown"},
    };

    json_add_text(object, "version", MSRGATE_VERSION);
    add_cpu(object);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        add_and_free(object, files[i].key, file_first_line(files[i].path));
}

/* A SPANK plugin for Slurm. It grants a job the profiles that it asks for with --msrgate, for the
 * job's own processes and on its own CPUs. docs/slurm.md says how to build it and set it up.
 *
 * Slurm loads only plugins that were built for its own version, so this file stands alone. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(msrgate, 1)

#define HIERARCHY "/sys/fs/cgroup"
#define RESERVE "reserve"
#define MAX_ID 64
#define MAX_PROFILES 255
#define MAX_CPU_LIST 16384

/* From plugstack.conf. */
static struct {
    const char *program;
    char allowed[4096]; /* the words that a job may ask for, each between two commas */
    const char *read_cpus;
    bool always_reserve;
} site = {.program = "/usr/bin/msrgate", .allowed = ","};

/* What the job has asked for. */
static struct {
    char profiles[MAX_PROFILES + 1];
    bool reserve;
} request;

static const char *value_of(const char *argument, const char *key)
{
    return strncmp(argument, key, strlen(key)) == 0 ? argument + strlen(key) : NULL;
}

static void read_setting(const char *argument)
{
    const char *value;

    if ((value = value_of(argument, "allow=")))
        snprintf(site.allowed, sizeof(site.allowed), ",%s,", value);
    else if ((value = value_of(argument, "read-cpus=")))
        site.read_cpus = value;
    else if ((value = value_of(argument, "msrgate=")))
        site.program = value;
    else if (strcmp(argument, RESERVE) == 0)
        site.always_reserve = true;
    else
        slurm_error("msrgate: plugstack.conf has an unknown setting: %s", argument);
}

/* What is passed to msrgate is the site's spelling of a word, and never the job's own text. */
static bool add_word(const char *word, int length)
{
    char wanted[MAX_PROFILES + 3];
    const size_t used = strlen(request.profiles);

    if (!length || used + 1 + (size_t)length > MAX_PROFILES)
        return false;
    snprintf(wanted, sizeof(wanted), ",%.*s,", length, word);
    const char *listed = strcasestr(site.allowed, wanted);

    if (listed && strcasecmp(wanted, "," RESERVE ",") == 0)
        request.reserve = true;
    else if (listed)
        snprintf(request.profiles + used, sizeof(request.profiles) - used, "%s%.*s",
                 used ? "," : "", length, listed + 1);
    return listed;
}

static bool read_request(const char *words)
{
    memset(&request, 0, sizeof(request));
    for (const char *word = words; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        if (!add_word(word, (int)strcspn(word, ",")))
            return false;
    }
    return request.profiles[0];
}

/* srun, sbatch and salloc refuse a bad request. A user can get one past them, so the node checks it
 * again, and there the job runs with no grant. */
static int take_option(int unused, const char *words, int on_node)
{
    (void)unused;
    if (words && read_request(words))
        return 0;
    memset(&request, 0, sizeof(request));
    slurm_error("msrgate: --msrgate needs at least one profile, and takes only these words: %.*s",
                (int)(site.allowed[1] ? strlen(site.allowed) - 2 : 0), site.allowed + 1);
    return on_node ? 0 : -1;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    static struct spank_option option = {
        .name = "msrgate",
        .arginfo = "PROFILES",
        .usage = "let the job use these profiles of msrgate, as in monitor,energy",
        .has_arg = 1,
        .cb = take_option};

    for (int i = 0; i < count; i++)
        read_setting(arguments[i]);
    return spank_context() == S_CTX_SLURMD ? 0 : (int)spank_option_register(spank, &option);
}

/* The first line that begins with `prefix`, without that and without its newline. */
static bool read_line(const char *path, const char *prefix, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool found = false;

    while (file && !found && fgets(line, size, file))
        found = value_of(line, prefix) && strchr(line, '\n');
    if (file)
        fclose(file);
    if (!found)
        return false;
    line[strcspn(line, "\n")] = '\0';
    memmove(line, line + strlen(prefix), strlen(line) - strlen(prefix) + 1);
    return line[0];
}

/* By now this slurmstepd has moved itself to JOB/step_N/slurm. What Slurm calls JOB differs between
 * its versions. */
static bool find_job_cgroup(char path[PATH_MAX])
{
    if (!read_line("/proc/self/cgroup", "0::", path, PATH_MAX))
        return false;
    char *step = NULL;

    for (char *next = path; (next = strstr(next, "/step_")); next++)
        step = next;
    if (step)
        *step = '\0';
    return step;
}

/* Slurm has translated the job's cores into the kernel's numbers, to confine it. */
static bool find_job_cpus(const char *cgroup, char list[MAX_CPU_LIST])
{
    char path[PATH_MAX + 64];

    snprintf(path, sizeof(path), HIERARCHY "%s/cpuset.cpus", cgroup);
    return read_line(path, "", list, MAX_CPU_LIST);
}

/* With the node's name, because several slurmd can share one machine. */
static bool name_grant(spank_t spank, char id[MAX_ID + 1])
{
    const char *node = getenv("SLURMD_NODENAME");
    uint32_t job;

    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS || !node)
        return false;
    snprintf(id, MAX_ID + 1, "slurm-%u.%s", job, node);
    for (char *letter = id; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("._-", *letter))
            *letter = '_';
    }
    return true;
}

/* msrgate holds a lock that all jobs need. So it leaves this job's control group, where the job
 * could starve it of memory, and where it could not examine the other CPUs. */
static _Noreturn void become_msrgate(const char *const *command, int output)
{
    const int top = open(HIERARCHY "/cgroup.procs", O_WRONLY | O_CLOEXEC);

    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        (spank_context() != S_CTX_REMOTE || write(top, "0", 1) == 1))
        execve(site.program, (char *const *)command, (char *const[]){NULL});
    _exit(127);
}

/* Passes what msrgate says on to slurmd's log. */
static bool run_msrgate(const char *const *command)
{
    char line[1024];
    int ends[2], status = -1;

    if (pipe2(ends, O_CLOEXEC))
        return false;
    const pid_t child = fork();

    if (child == 0)
        become_msrgate(command, ends[1]);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");

    while (output && fgets(line, sizeof(line), output))
        slurm_info("%.*s", (int)strcspn(line, "\n"), line);
    if (output)
        fclose(output);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

/* Returns NULL, or why nothing was granted. */
static const char *grant(spank_t spank)
{
    char id[MAX_ID + 1], user[16], cgroup[PATH_MAX], cpus[MAX_CPU_LIST];
    const char *command[16] = {site.program,    "grant", id,       "--user", user,
                               "--cgroup",      cgroup,  "--cpus", cpus,     "--profile",
                               request.profiles};
    size_t count = 0;
    uid_t uid;

    if (!name_grant(spank, id) || spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS)
        return "Slurm does not say whose job this is";
    if (!find_job_cgroup(cgroup))
        return "the job has no control group; Slurm needs proctrack/cgroup and cgroup/v2";
    if (!find_job_cpus(cgroup, cpus))
        return "the job is not confined to its CPUs; Slurm needs task/cgroup and "
               "ConstrainCores=yes";
    snprintf(user, sizeof(user), "%u", uid);
    while (command[count])
        count++;
    if (request.reserve || site.always_reserve)
        command[count++] = "--reserve";
    if (site.read_cpus) {
        command[count++] = "--read-cpus";
        command[count++] = site.read_cpus;
    }
    if (!run_msrgate(command))
        return "`msrgate grant` failed; see slurmd's log";
    slurm_info("msrgate: granted %s on CPUs %s as %s", request.profiles, cpus, id);
    return NULL;
}

/* This runs as root, once the job's control group exists, and before any task of the step does.
 * Each step repeats the grant, which changes nothing. A failure here would drain the node. */
int slurm_spank_task_post_fork(spank_t spank, int count, char **arguments)
{
    int task = -1;

    (void)count, (void)arguments;
    if (!request.profiles[0] || spank_get_item(spank, S_TASK_ID, &task) != ESPANK_SUCCESS ||
        task != 0)
        return 0;
    const char *fault = grant(spank);

    if (fault)
        slurm_error("msrgate: nothing granted: %s", fault);
    return 0;
}

/* This runs for every job, since any of its steps may have asked. It fails, and Slurm drains the
 * node, if the grant or its registers stay. */
int slurm_spank_job_epilog(spank_t spank, int count, char **arguments)
{
    char id[MAX_ID + 1];

    for (int i = 0; i < count; i++)
        read_setting(arguments[i]);
    if (name_grant(spank, id) &&
        run_msrgate((const char *const[]){site.program, "revoke", id, NULL}))
        return 0;
    slurm_error("msrgate: `%s revoke` failed", site.program);
    return -1;
}

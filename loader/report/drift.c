#include "report/drift.h"

#include "compile/comparison.h"
#include "report/inspection.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_SECONDS 5
#define MAX_MESSAGES (64 << 20)

/* Ranges are taken as written. Some come from registers that users write, so their numbers can
 * change while the files stay the same. */
static enum drift_state compare(const struct plan *in_force, const char *path)
{
    AUTO(policy_free) struct policy policy = {0};
    AUTO(inspection_close) struct inspection files = {0};

    if (policy_read(path, TRUST_ROOT_ONLY, &policy) ||
        inspection_open(&policy, in_force->cpu_id, purpose_nearest_to_apply(), &files))
        return DRIFT_BROKEN;
    AUTO(comparison_free)
    struct comparison comparison =
        comparison_of(in_force, &files.plan, files.machine, ACCOUNTS_BY_ID, RANGES_AS_WRITTEN);

    return comparison_differs(&comparison) ? DRIFT_DIFFERENT : DRIFT_NONE;
}

/* A directory service or a network file system may hang, so a child compares, and an alarm ends it.
 * It keeps none of the caller's descriptors, which may hold the gate's lock or a reader's pipe. */
static enum drift_state compare_in_child(const struct plan *in_force, const char *path,
                                         int messages)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        sigset_t none;

        dup2(messages, STDOUT_FILENO);
        dup2(messages, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGALRM, SIG_DFL);
        alarm(MAX_SECONDS);
        /* Status 1 is left to allocation, which exits with it. */
        _exit(2 + (int)compare(in_force, path));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) ||
        WEXITSTATUS(status) < 2)
        return DRIFT_UNKNOWN;
    return (enum drift_state)(WEXITSTATUS(status) - 2);
}

/* The first error among the child's messages, or else the first of them. */
static char *first_fault(int messages)
{
    AUTO_FREE char *text = NULL;
    size_t size;

    if (lseek(messages, 0, SEEK_SET) || file_read_all(messages, MAX_MESSAGES, &text, &size))
        return xstrdup("see `msrgate check`");
    const char *line = strstr(text, ": error: ") ?: text;

    while (line > text && line[-1] != '\n')
        line--;
    return xasprintf("%.*s", (int)strcspn(line, "\n"), line);
}

static struct drift drift_of_fault(const char *name, const char *fault)
{
    if (geteuid() && strstr(fault, strerror(EACCES)))
        return (struct drift){DRIFT_UNKNOWN,
                              xasprintf("only root can compare %s with the policy in force", name),
                              NULL};
    return (struct drift){DRIFT_BROKEN, xasprintf("%s cannot be loaded as it is: %s", name, fault),
                          "mend the files before the next boot; `msrgate check` names each fault"};
}

static struct drift drift_of(const struct plan *in_force, const char *path)
{
    AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
    AUTO_FREE char *name = printable(path);
    struct drift drift = {.state = messages < 0 ? DRIFT_UNKNOWN
                                                : compare_in_child(in_force, path, messages)};

    if (drift.state == DRIFT_BROKEN) {
        AUTO_FREE char *fault = first_fault(messages);

        return drift_of_fault(name, fault);
    }
    if (drift.state == DRIFT_NONE) {
        drift.message = xasprintf("%s and its drop-ins say what is in force", name);
    } else if (drift.state == DRIFT_DIFFERENT) {
        drift.message = xasprintf("%s and its drop-ins differ from the policy in force", name);
        drift.fix = strcmp(path, DEFAULT_POLICY_PATH) == 0
                        ? "see `msrgate diff`, and run `msrgate apply` as root"
                        : "give that file to `msrgate diff --policy` and `msrgate apply --policy`";
    } else {
        drift.message = xasprintf("%s could not be compared with the policy in force in %d seconds",
                                  name, MAX_SECONDS);
        drift.fix = "see whether the directory service answers; `msrgate diff` waits longer";
    }
    return drift;
}

struct drift drift_find(const struct plan *in_force)
{
    const char *source = plan_policy_path(in_force);
    struct drift drift = source ? drift_of(in_force, source)
                                : (struct drift){DRIFT_NO_FILES, xstrdup("no policy file"), NULL};

    /* A closed gate has no source, and is reported as closed. */
    if (drift.fix || !*in_force->source || strcmp(in_force->source, DEFAULT_POLICY_PATH) == 0 ||
        access(DEFAULT_POLICY_PATH, F_OK))
        return drift;
    drift_free(&drift);
    drift = drift_of(in_force, DEFAULT_POLICY_PATH);
    if (drift.fix) {
        AUTO_FREE char *origin = printable(in_force->source);

        xappend(&drift.message, "; ",
                "the gate was loaded from %s, but the next boot reads that file", origin);
    }
    return drift;
}

void drift_free(struct drift *drift)
{
    free(drift->message);
}

const char *drift_word(enum drift_state state)
{
    static const char *const words[] = {
        [DRIFT_NONE] = "same",       [DRIFT_DIFFERENT] = "different", [DRIFT_BROKEN] = "broken",
        [DRIFT_UNKNOWN] = "unknown", [DRIFT_NO_FILES] = "none",
    };

    return words[state];
}

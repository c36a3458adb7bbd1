#include "under_run.h"

#include "gate/gate.h"
#include "gate/plan_file.h"
#include "tools/preload/protocol.h"
#include "util/cleanup.h"
#include "util/file.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>

#define MODEL "GenuineIntel-6-55"

enum {
    SAID_FD = 100,
    TEST_STDERR_FD,
};

void use_run_policy(void)
{
    static const char policy[] = "version: 1\n"
                                 "grants:\n"
                                 "  - group: perf\n"
                                 "    profiles: [pcm]\n"
                                 "    registers:\n"
                                 "      - {msr: 0x20c}\n"
                                 "      - {msr: 0x20e, write: 0xfffff, unsafe: true}\n"
                                 "monitors:\n"
                                 "  - {name: trap, match: {msr: 0x666}, action: lockout}\n";
    static bool in_use;
    AUTO(plan_free) struct plan live = {0};

    if (in_use)
        return;
    in_use = true;
    if (plan_load(LIVE_PLAN_PATH, &live) == 0 && strcmp(live.cpu_id, MODEL) == 0)
        use_policy("%s", policy);
    else
        load_policy("--cpu " MODEL, policy);
}

void enter_run(const char *option)
{
    char *arguments[8] = {"msrgate", "run", (char *)option, realpath("/proc/self/exe", NULL)};
    char *line;
    size_t size, count = 4;

    if (getenv(SOCKET_VARIABLE)) {
        dup2(TEST_STDERR_FD, STDERR_FILENO);
        return;
    }
    assert_int_equal(file_read_all(open("/proc/self/cmdline", O_CLOEXEC), 4096, &line, &size), 0);
    for (size_t at = strlen(line) + 1; at < size; at += strlen(line + at) + 1)
        arguments[count++] = line + at;
    dup2(STDERR_FILENO, TEST_STDERR_FD);
    dup2(memfd_create("said", MFD_CLOEXEC), SAID_FD);
    dup2(SAID_FD, STDERR_FILENO);
    execvp(arguments[0], arguments);
    fail();
}

unsigned lines_said(const char *pattern)
{
    char text[16384] = "";
    unsigned count = 0;

    assert_fails(pread(SAID_FD, text, sizeof(text) - 1, 0), 0);
    for (char *rest = text, *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        count += fnmatch(pattern, line, 0) == 0;
    return count;
}

static uint64_t refusals(void)
{
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    return gate.state->refused[OP_READ] + gate.state->refused[OP_WRITE];
}

uint64_t refusals_during(void (*body)(void))
{
    uint64_t before = refusals();

    run_as(ALICE, body);
    return refusals() - before;
}

void run_unrefused(void (*body)(void))
{
    assert_int_equal(refusals_during(body), 0);
}

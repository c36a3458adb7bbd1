#include "tools/stat/total.h"

#include "tools/stat/counter.h"
#include "util/report.h"

static const struct {
    const char *word, *phrase;
    int error;
} states[] = {
    [TOTAL_COUNTED] = {"counted", "counted", 0},
    [TOTAL_UNSUPPORTED] = {"unsupported", "this CPU has no such event", -EOPNOTSUPP},
    [TOTAL_NO_COUNTERS] = {"unsupported", "CPUID reports no counters, as in most virtual machines",
                           -EOPNOTSUPP},
    [TOTAL_NOT_GRANTED] = {"not-granted", "the policy does not grant it", -EACCES},
    [TOTAL_UNCORE_NOT_GRANTED] =
        {"not-granted",
         "that needs the profile uncore or rdt, and for a job all the CPUs that share the counters",
         -EACCES},
    [TOTAL_BUSY] = {"busy", "every counter that could count it is in use", -EBUSY},
    [TOTAL_UNREADABLE] = {"unreadable", "an access to its register failed", -EIO},
    [TOTAL_WRITES_REFUSED] = {"unreadable", "the kernel refuses every write", -EPERM},
    [TOTAL_TAKEN_OVER] = {"taken-over", "someone else reprogrammed its counter", -EBUSY},
    [TOTAL_WRAPS_MISSED] = {"wraps-missed", "msrgate was held up, and may have missed a wrap",
                            -ETIME},
};

const char *total_state_word(enum total_state state)
{
    return states[state].word;
}

const char *total_state_phrase(enum total_state state)
{
    return states[state].phrase;
}

enum total_state total_state_after(int error)
{
    if (error == WRITES_REFUSED)
        return TOTAL_WRITES_REFUSED;
    return error == -EBUSY ? TOTAL_BUSY : TOTAL_UNREADABLE;
}

void total_spoil(struct total *total, enum total_state state, unsigned cpu)
{
    if (total->state == TOTAL_COUNTED) {
        total->state = state;
        total->faulty_cpu = cpu;
    }
}

int total_error(const struct total *total)
{
    return states[total->state].error;
}

int total_report(const struct total *total)
{
    return failure(total_error(total), "cannot count %s on CPU %u: %s", total->event.name,
                   total->faulty_cpu, states[total->state].phrase);
}

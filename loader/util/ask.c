#include "util/ask.h"

#include "util/msr.h"

#include <errno.h>
#include <string.h>

#define MAX_TRIAL_READINGS 100

int ask_counter_state(struct registers *registers, unsigned cpu, unsigned counter)
{
    return registers->ask(registers, cpu, ASK_COUNTER_STATE, counter);
}

uint64_t ask_counters_in(struct registers *registers, unsigned cpu, uint64_t counters, int states)
{
    uint64_t found = 0;

    FOR_EACH_COUNTER (counter, counters & (EVERY_COUNTER | ALL_UNITS)) {
        int state = ask_counter_state(registers, cpu, counter);

        /* A gate that is older than the units refuses the question with EINVAL. */
        if (state == -EINVAL)
            continue;
        if (state < 0)
            return 0;
        if (state & states)
            found |= 1ULL << counter;
    }
    return found;
}

int ask_takeovers(struct registers *registers, unsigned cpu)
{
    return registers->ask(registers, cpu, ASK_TAKEOVERS, 0);
}

unsigned takeovers_between(int earlier, int later)
{
    if (earlier < 0 || later < 0)
        return 0;
    return (unsigned)(later + ANSWER_LIMIT - earlier) % ANSWER_LIMIT;
}

static int read_result(int fd, struct trial trial, uint8_t bytes[sizeof(struct trial_result)])
{
    for (trial.byte = 0; trial.byte < sizeof(struct trial_result); trial.byte++) {
        int answer = msr_ask(fd, ASK_TRIAL, (uintptr_t)&trial);

        if (answer < 0)
            return answer;
        bytes[trial.byte] = (uint8_t)answer;
    }
    return 0;
}

/* The result comes a byte at a time, and the policy or a counter's owner can change in between. So
 * it is read until two readings agree. The gate cannot fault a page in, and gives EFAULT if the
 * kernel has just unmapped the question's; the next reading touches that page again. */
int ask_trial(int fd, struct trial trial, struct trial_result *result)
{
    uint8_t first[sizeof(*result)], second[sizeof(*result)];

    for (unsigned reading = 0; reading < MAX_TRIAL_READINGS; reading += 2) {
        int error = read_result(fd, trial, first) ?: read_result(fd, trial, second);

        if (error && error != -EFAULT)
            return error;
        if (!error && memcmp(first, second, sizeof(first)) == 0) {
            memcpy(result, first, sizeof(first));
            return 0;
        }
    }
    return -EAGAIN;
}

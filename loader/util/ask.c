#include "util/ask.h"

int ask_counter_state(struct registers *registers, unsigned cpu, unsigned counter)
{
    return registers->ask(registers, cpu, ASK_COUNTER_STATE, counter);
}

uint64_t ask_counters_in(struct registers *registers, unsigned cpu, uint64_t counters, int states)
{
    uint64_t found = 0;

    FOR_EACH_COUNTER (counter, counters & EVERY_COUNTER) {
        int state = ask_counter_state(registers, cpu, counter);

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

#include "cli/cpus.h"

#include "util/report.h"

int online_cpus_option(const char *text, struct cpuset *cpus)
{
    struct cpuset online;
    int error = cpuset_read("online", &online);

    *cpus = online;
    if (error || !text)
        return error;
    if (cpuset_parse(text, cpus))
        return failure(BAD_INPUT, "--cpus takes a list such as 0-3,8, not '%s'", text);
    struct cpuset absent = cpuset_difference(cpus, &online);
    if (cpuset_count(&absent))
        return failure(BAD_INPUT, "CPU %u is not online", cpuset_next(&absent, 0));
    return 0;
}

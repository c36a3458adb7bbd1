/* One copy of add_to_log for each program that logs in several places. */
#include "bpf/log.h"

#include "bpf/outcome.h"

SUBROUTINE int log_event(const struct access *access, const struct verdict *verdict, __u32 monitor)
{
    if (access)
        add_to_log(access, verdict, monitor);
    return 0;
}

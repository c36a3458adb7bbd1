#include "gate/hidden_gate.h"

#include "gate/internal.h"
#include "util/cleanup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

/* Every release's gate has a program of this name, which stays attached while it is idle. */
#define TELLTALE_PROGRAM "record_open"
#define UNPIN_POLL_US 10000
#define UNPIN_POLLS 300

static bool is_telltale(uint32_t link_id)
{
    AUTO_CLOSE int link = bpf_link_get_fd_by_id(link_id);
    AUTO_CLOSE int program = link < 0 ? link : bpf_prog_get_fd_by_id(program_of_link(link));
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    return program >= 0 && bpf_obj_get_info_by_fd(program, &info, &size) == 0 &&
           info.type == BPF_PROG_TYPE_LSM && strcmp(info.name, TELLTALE_PROGRAM) == 0;
}

static int search_kernel(void)
{
    for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
        if (is_telltale(id))
            return -EXDEV;
    }
    /* ENOENT ends the list. The other two come from kernels on which no gate can run. */
    return errno == ENOENT || errno == ENOSYS || errno == EINVAL ? 0 : -errno;
}

int find_hidden_gate(void)
{
    if (access(INITS_ROOT PINS_IN_FORCE, F_OK) == 0 || access(PIN_ANCHOR IN_FORCE, F_OK) == 0)
        return -EXDEV;
    /* A killed command left these, and they account for any programs that are attached. */
    if (access(PINS_IN_TRANSIT, F_OK) == 0)
        return 0;
    int found = search_kernel();

    /* The kernel lets go of a link a moment after its pin was removed. */
    for (unsigned polls = 0; found == -EXDEV && polls < UNPIN_POLLS; polls++) {
        usleep(UNPIN_POLL_US);
        found = search_kernel();
    }
    return found;
}

/* What the calibrating programs hand to the loader. */
#pragma once

#include <linux/types.h>

#define SAMPLE_WORDS 96
#define SAMPLE_CALLS 24

/* What hidden_page.h finds. */
enum hidden_page {
    NOT_HIDDEN,
    HIDDEN_CLEAN,
    HIDDEN_DIRTY, /* written since any MADV_FREE, so reclaim will keep it */
};

struct memory_sample {
    __u64 flags;         /* of the caller's address space */
    __u64 mapping_flags; /* of its mapping at probe_mapping; 0 if that could not be seen */
    __u64 page;          /* enum hidden_page, for that address */
    __u64 value;         /* that a hidden page has there */
};

struct stack_sample {
    __u64 context;  /* the hook's; 0 until a hook has run */
    __u64 position; /* the address of the offset that the driver would be given */
    __u64 return_addresses[SAMPLE_CALLS];
    __u64 stack[SAMPLE_WORDS]; /* from the context upwards */
};

/* The events that `stat` can count, by name or raw code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_EVENTS 32
#define MAX_EVENT_NAME 40
#define TRAFFIC_EVENT "memory-traffic"

enum event_kind {
    EVENT_ABSENT, /* this vendor has no such event */
    EVENT_PROGRAMMED,
    EVENT_CLOCK, /* runs freely, in 64 bits */
    EVENT_ENERGY,
    EVENT_TRAFFIC,
};

/* Of memory traffic. */
enum direction {
    READS,
    WRITES,
    BOTH_WAYS,
    DIRECTIONS,
};

/* The CPUs that share one register. */
enum event_scope {
    SCOPE_THREAD,
    SCOPE_CORE,
    SCOPE_L3,
    SCOPE_DIE,
    SCOPE_PACKAGE,
    SCOPE_MACHINE,
};

struct event_source {
    enum event_kind kind;
    uint64_t code;  /* for an event select; 0 if only a fixed counter counts it */
    unsigned fixed; /* the fixed counter that counts it, as numbered in enum role; 0 if none */
    uint32_t cpuid; /* the bit of CPUID.0xA:EBX that says it is missing */
    uint32_t msr;   /* the register, for an event that is always counting */
    enum event_scope scope;
    enum direction direction;
};

struct event {
    char name[MAX_EVENT_NAME + 8];
    struct event_source source;
    bool user, kernel;
    bool optional; /* one of the defaults, which nobody asked for by name */
};

struct event_list {
    struct event events[MAX_EVENTS];
    size_t count;
};

/* Reads "cycles,r01c2:uk", or gives the defaults for NULL. Reports a fault and returns BAD_INPUT.
 */
int events_parse(const char *text, bool amd, struct event_list *list);

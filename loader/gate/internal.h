/* What the files of this folder share. */
#pragma once

#include "gate/gate.h"
#include "gate/probes.h"

/* A set of programs on its way in or out. Whatever is found here can be removed. */
#define IN_TRANSIT "/transit"
#define PINS_IN_TRANSIT PIN_ROOT IN_TRANSIT
#define INITS_ROOT "/proc/1/root"
#define ADMIN_PIN "administer"
/* The programs that an idle gate detaches are pinned too, under their names after this. */
#define PROGRAM_PREFIX "program_"
/* Layout 2 lacks these maps. */
#define TAKEOVERS_PIN "takeovers"
#define UPKEEP_PIN "upkeep"
/* Layout 3 lacks these. */
#define DOMAINS_PIN "domains"
#define CPU_DOMAINS_PIN "cpu_domains"
/* Layout 4 lacks these. */
#define JOBS_SLOT_PIN "jobs_slot"
#define AUDIT_SLOT_PIN "audit_slot"
#define TALLIES_SLOT_PIN "tallies_slot"
/* A symbolic link whose text is the set's number: a BPF file system holds no files. */
#define SET_NUMBER_LINK "set"

extern const char *const map_names[MAP_COUNT];

/* Hands the counting to the set in force and drops the one in transit, if there is one. */
int gate_settle_programs(const struct gate *gate);

/* Both set gate->state: one makes gate->maps[MAP_STATE], and the other checks its layout. */
int state_create(struct gate *gate);
int state_map(struct gate *gate);
/* Only while the copy is void, and for the policy in force. */
void state_copy_header(struct gate_state *state, const struct policy_header *header);
/* Once no older programs are left, marks the state as this release's. */
int state_adopt_layout(const struct gate *gate);

bool program_rests(const char *name);
/* Detaches hooks if nothing is granted and no confined descriptor is open. Needs the lock. */
void gate_rest(const struct gate *gate);
/* Attaches them again, if they must run before `next` is in force. */
int gate_wake_for(const struct gate *gate, const struct plan *next);
/* Empties the tables that are keyed by task. Only while the gate is asleep. */
int gate_forget_processes(const struct gate *gate);
/* Whether some process holds a confined descriptor, or that cannot be told. It finds those too that
 * were opened before `load` or under an exemption. The hooks must be running. */
bool has_unrecorded_holder(void);

/* Part of gate_lock. Call it again after mounting a new file system. */
int gate_lock_pins(struct gate *gate);

/* The id of a link's program, or 0. */
uint32_t program_of_link(int link);
/* The descriptor of a pin of the set in force, or a negative errno without a message. */
int pin_open(const char *name);
/* Notes how many links the set in transit has, so that pins_lack_a_link can miss one later. */
int pins_count_links(void);
bool pins_lack_a_link(void);
/* Returns when the programs that were pinned in transit are detached. */
int pins_remove_transit(void);
/* Removes all of RUN_DIRECTORY. No set may be in force. */
int pins_remove_all(void);

/* Gives the nodes the permissions that they had before the gate, and removes their other name. */
int nodes_restore(void);

struct calibration;
struct features;
struct gate_bpf;
/* Has the programs verified. They take over the gate's maps, or else give it new ones. */
int programs_load(struct gate *gate, const struct features *features,
                  const struct calibration *calibration, struct gate_bpf **loaded);
int programs_attach(struct gate_bpf *programs);
int programs_pin_in_transit(const struct gate_bpf *programs);
void programs_close(struct gate_bpf **programs);
/* Keeps libbpf's chatter off the terminal, but not its warnings. */
void quiet_libbpf(void);

struct calibration {
    struct calibrate_bpf *programs; /* while attached, they cancel calls that use probe_buffer */
    uint32_t probe_buffer[8];
    unsigned cpu;
    bool locked_down;
    uint64_t driver;
    struct frame_layout frames[FRAME_COUNT];
    uint64_t pinned_flag;    /* this kernel's MMF_HAS_PINNED */
    uint64_t direct_map;     /* 0 unless the gate needs to read hidden pages, and can */
    uint64_t resctrl_mounts; /* see bpf/maps.h */
};

int calibrate(struct calibration *calibration);
/* Its steps. `fd` is root's descriptor of the device. */
int calibrate_constants(struct calibration *calibration, int fd);
void calibrate_hidden_pages(struct calibration *calibration, int fd);
void calibrate_resctrl(struct calibration *calibration);
struct memory_sample;
/* Samples the caller's address space, and its mapping at `address`. */
int sample_memory(struct calibration *calibration, int fd, const void *address,
                  struct memory_sample *sample);
void calibration_store(const struct calibration *calibration, struct gate_state *state);
void calibration_close(struct calibration *calibration);
/* A number that changes when the msr module is loaded anew; 0 while it is absent. */
uint64_t driver_instance(void);

/* The plan in force must hold the grant of plan_with_self_test. */
int attach_and_prove(struct gate_bpf *programs, struct calibration *calibration);
/* For the self-test's child, which holds the confined descriptor `fd`. `refusals` is the new
 * programs' own count. */
int prove_32_bit_ioctls_refused(int fd, const volatile uint32_t *refusals);

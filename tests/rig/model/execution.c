/* Turns the code that the guest runs into counts and overflow interrupts.
 *
 * Each translated block adds its length to its CPU's score for its ring, without leaving translated
 * code. The counters catch up with the scores only when the guest looks at them, or when a score
 * reaches ALARM. catch_up() sets the scores so far below ALARM that this happens by the time the
 * next interrupt is due. */
#include "cpu.h"

#define ALARM (UINT64_C(1) << 62)

enum {
    LVT_COUNTERS = 0x34, /* the local APIC's register for this interrupt */
    LVT_MASKED = 1 << 16,
    LVT_DELIVERY = 7 << 8,
    LVT_AS_NMI = 4 << 8,
};

static struct qemu_scoreboard *scores;

static struct qemu_score score_of(enum ring ring)
{
    return (struct qemu_score){scores, ring * sizeof(uint64_t)};
}

/* Linux always asks for an NMI, so no other kind of delivery is modelled. */
static void raise_interrupt(const struct cpu *cpu)
{
    uint64_t entry = 0;

    bql_lock_impl(__FILE__, __LINE__);
    if (apic_msr_read(LVT_COUNTERS, &entry) < 0)
        cpu_physical_memory_rw(0xfee00000 + 16 * LVT_COUNTERS, &entry, sizeof(uint32_t), false);
    if ((entry & (LVT_MASKED | LVT_DELIVERY)) == LVT_AS_NMI)
        cpu_interrupt(cpu->qemu, QEMU_INTERRUPT_NMI);
    bql_unlock();
}

void catch_up(struct cpu *cpu)
{
    bool interrupt = false;

    for (enum ring ring = 0; ring < RINGS; ring++) {
        uint64_t score = qemu_plugin_u64_get(score_of(ring), cpu->index);

        interrupt |= count_instructions(&cpu->counters, ring, score - cpu->counted_score[ring]);
    }
    /* A counter may count in both rings, so each gets only its share of what is left. */
    uint64_t share = instructions_until_interrupt(&cpu->counters) / RINGS + 1;

    for (enum ring ring = 0; ring < RINGS; ring++) {
        cpu->counted_score[ring] = share < ALARM ? ALARM - share : 0;
        qemu_plugin_u64_set(score_of(ring), cpu->index, cpu->counted_score[ring]);
    }
    if (interrupt)
        raise_interrupt(cpu);
}

static void on_alarm(unsigned index, void *data)
{
    (void)data;
    catch_up(&cpus[index]);
}

static void on_translation(uint64_t plugin, struct qemu_block *block)
{
    /* Linux runs in the upper half of the address space. */
    struct qemu_score score = score_of(qemu_plugin_tb_vaddr(block) >> 63 ? RING_KERNEL : RING_USER);

    (void)plugin;
    qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, QEMU_INLINE_ADD, score,
                                                      qemu_plugin_tb_n_insns(block));
    qemu_plugin_register_vcpu_tb_exec_cond_cb(block, on_alarm, QEMU_CALLBACK_USES_NO_REGISTERS,
                                              QEMU_IF_AT_LEAST, score, ALARM, NULL);
}

void watch_execution(uint64_t plugin)
{
    scores = qemu_plugin_scoreboard_new(RINGS * sizeof(uint64_t));
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
}

#include "kernel_memory.h"

#include "harness.h"

#include <bpf/btf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define RAM_DEVICE "/sys/bus/pci/devices/0000:00:10.0"
#define RAM_SIZE (1UL << 30)
#define KERNEL_IMAGE_BASE 0xffffffff80000000UL
#define DIRECT_MAP_BASE 0xffff888000000000UL

static size_t member_offset(const char *structure, const char *member)
{
    struct btf *btf = btf__load_vmlinux_btf();
    const struct btf_type *type =
        btf__type_by_id(btf, btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT));
    unsigned index = 0;

    while (strcmp(btf__name_by_offset(btf, btf_members(type)[index].name_off), member) != 0)
        assert_true(++index < btf_vlen(type));
    size_t offset = btf_member_bit_offset(type, index) / 8;
    btf__free(btf);
    return offset;
}

static uint64_t symbol_address(const char *symbols, const char *name)
{
    const char *line = strstr(symbols, name);

    assert_non_null(line);
    while (line > symbols && line[-1] != '\n')
        line--;
    return strtoull(line, NULL, 16);
}

static void *in_ram(char *ram, uint64_t physical)
{
    assert_true(physical < RAM_SIZE);
    return ram + physical;
}

volatile uint64_t *kernel_active_counters(unsigned cpu)
{
    write_file(RAM_DEVICE "/enable", "1");
    int fd = open(RAM_DEVICE "/resource2", O_RDWR | O_CLOEXEC);
    char *ram = mmap(NULL, RAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    assert_ptr_not_equal(ram, MAP_FAILED);
    close(fd);
    size_t offset = member_offset("cpu_hw_events", "active_mask");
    const char *symbols =
        shell_output("grep -m 2 -Fw -e cpu_hw_events -e __per_cpu_offset /proc/kallsyms");
    const uint64_t *cpu_offsets =
        in_ram(ram, symbol_address(symbols, " __per_cpu_offset\n") - KERNEL_IMAGE_BASE);

    return in_ram(ram, cpu_offsets[cpu] + symbol_address(symbols, " cpu_hw_events\n") + offset -
                           DIRECT_MAP_BASE);
}

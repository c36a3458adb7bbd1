/* The layout is the one that Linux's uncore driver reads. */
#include "cpu/probe/discovery.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/pci_regs.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define INTEL_VENDOR 0x8086
#define MAX_CAPABILITIES ((PCI_CFG_SPACE_EXP_SIZE - PCI_CFG_SPACE_SIZE) / 4)
#define MONITORING_TABLE 1 /* the id of Intel's capability */
#define BAR_NUMBER_AT 0xc

/* An entry begins with three words. The table's first entry is its header. */
enum entry_word {
    LAYOUT,
    ADDRESS,
    IDENTITY,
    ENTRY_WORDS,
};

static uint32_t config_word(int config, uint32_t offset)
{
    uint32_t word = 0;

    return pread(config, &word, sizeof(word), offset) == sizeof(word) ? word : 0;
}

/* Negative if the device has no table. */
static int bar_of_table(const char *device)
{
    AUTO_FREE char *path = xasprintf("%s/config", device);
    AUTO_CLOSE int config = open(path, O_RDONLY | O_CLOEXEC);
    uint32_t at = PCI_CFG_SPACE_SIZE;

    if ((uint16_t)config_word(config, PCI_VENDOR_ID) != INTEL_VENDOR)
        return -1;
    for (unsigned seen = 0; seen < MAX_CAPABILITIES && at >= PCI_CFG_SPACE_SIZE; seen++) {
        const uint32_t header = config_word(config, at);

        if (PCI_EXT_CAP_ID(header) == PCI_EXT_CAP_ID_DVSEC &&
            (uint16_t)config_word(config, at + PCI_DVSEC_HEADER2) == MONITORING_TABLE) {
            const uint32_t bar = config_word(config, at + BAR_NUMBER_AT);

            return bar < PCI_STD_NUM_BARS ? (int)bar : -1;
        }
        at = header == UINT32_MAX ? 0 : PCI_EXT_CAP_NEXT(header);
    }
    return -1;
}

/* The top bits of the layout name the way of access, and are zero for MSRs. */
static bool is_among_msrs(const volatile uint64_t *entry)
{
    return entry[LAYOUT] && !(entry[LAYOUT] >> 62) && entry[ADDRESS] <= UINT32_MAX;
}

static void read_table(const volatile uint64_t *table, size_t words, struct table_entry **entries,
                       size_t *count)
{
    const uint64_t header = table[LAYOUT];
    const size_t stride = field_value(header, bit_range(8, 15));
    const size_t boxes = field_value(header, bit_range(16, 25));

    if (header == UINT64_MAX || stride < ENTRY_WORDS || (1 + boxes) * stride > words)
        return;
    if (is_among_msrs(table))
        *APPEND(*entries, *count) =
            (struct table_entry){.type = TABLE_GLOBAL, .control = (uint32_t)table[ADDRESS]};
    for (size_t box = 1; box <= boxes; box++) {
        const volatile uint64_t *entry = &table[box * stride];
        const uint64_t layout = entry[LAYOUT];

        if (is_among_msrs(entry))
            *APPEND(*entries, *count) =
                (struct table_entry){.type = (uint16_t)entry[IDENTITY],
                                     .control = (uint32_t)entry[ADDRESS],
                                     .counters = (uint8_t)layout,
                                     .select_offset = (uint8_t)(layout >> 8),
                                     .count_offset = (uint8_t)(layout >> 24)};
    }
}

static void read_bar(const char *device, int bar, struct table_entry **entries, size_t *count)
{
    AUTO_FREE char *path = xasprintf("%s/resource%d", device, bar);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file))
        return;
    const size_t size = (size_t)file.st_size;
    void *table = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

    if (table == MAP_FAILED)
        return;
    read_table(table, size / sizeof(uint64_t), entries, count);
    munmap(table, size);
}

void discovery_read(const char *devices, struct table_entry **entries, size_t *count)
{
    AUTO_FREE char *pattern = xasprintf("%s/*", devices);
    AUTO(globfree) glob_t found = {0};

    if (glob(pattern, 0, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const int bar = bar_of_table(found.gl_pathv[i]);

        if (bar >= 0)
            read_bar(found.gl_pathv[i], bar, entries, count);
    }
}

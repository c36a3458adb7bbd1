/* An accepted allowlist has rules, names no register twice, and keeps what it does not write. */
#include "policy/allowlist.h"
#include "util/cleanup.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE struct policy_rule *rules = NULL;
    size_t count = 0;

    if (allowlist_parse("allowlist", (const char *)data, size, &rules, &count))
        return 0;
    assert(count > 0);
    for (size_t i = 0; i < count; i++) {
        assert(i == 0 || rules[i - 1].reg.msr < rules[i].reg.msr);
        assert(rules[i].writable == (rules[i].write != 0) && rules[i].keep == rules[i].writable);
    }
    return 0;
}

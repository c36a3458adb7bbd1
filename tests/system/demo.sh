#!/bin/bash
# What `make demo` shows. Every step is checked, so it is a test as well.
# shellcheck source=tests/system/lib.sh
. tests/system/lib.sh

# show REMARK STATUS OUTPUT_REGEX USER COMMAND...
show() {
    printf '\n# %s\n%s$ %s\n' "$1" "$4" "${*:5}"
    expect "$2" as "${@:4}"
    [ -z "$output" ] || echo "$output"
    assert_output "$3"
}

test_demo_counts() {
    local count
    echo "This is Debian's kernel $(uname -r) in QEMU, booted with the NMI watchdog on."
    echo "The CPU's counters are a model of a Skylake server's. alice is in the group perf."
    show "Root grants the group perf the counters; nothing stays running" 0 'watchdog' \
        root msrgate load --group perf
    show "alice counts a loop of 200,000,000 instructions" 0 'instructions:u' \
        alice msrgate stat -- loop 200000000
    count=$(awk '$2 == "instructions:u" { print $1 }' <<<"${output//,/}")
    ((count >= 198000000 && count <= 202000000)) || fail "the count is off by more than 1%"
    echo
}

test_demo_refuses() {
    echo "A policy can also name single registers and bits. rdmsr and wrmsr are Debian's own."
    echo "mallory is not in the group perf."
    mkdir -p /etc/msrgate
    cat >/etc/msrgate/policy.yaml <<'END'
version: 1
grants:
  - group: perf
    registers:
      - {msr: 0xfe}
      - {msr: 0x20e, write: 0xff000, unsafe: true}  # QEMU keeps this one as plain storage
END
    show "The policy" 0 grants root cat /etc/msrgate/policy.yaml
    show "Root loads it" 0 '' root msrgate load --policy /etc/msrgate/policy.yaml
    show "An allowed read" 0 '^508$' alice rdmsr 0xfe
    show "An allowed write" 0 '^$' alice wrmsr 0x20e 0x42000
    show "Read back" 0 '^42000$' alice rdmsr 0x20e
    show "A bit outside the mask is refused" 127 'pwrite: Permission denied' \
        alice wrmsr 0x20e 0x42001
    show "The register is as it was" 0 '^42000$' alice rdmsr 0x20e
    show "The reason" 1 . alice msrgate explain --user alice write 0x20e 0x42001
    show "An unlisted register is refused: this one holds a kernel address" 127 \
        'pread: Permission denied' alice rdmsr 0xc0000082
    show "A non-member is kept out" 127 'open: Permission denied' mallory rdmsr 0xfe
    show "Root is unaffected" 0 '^ffffffff' root rdmsr 0xc0000082
    echo
}

run_tests test_demo_counts test_demo_refuses

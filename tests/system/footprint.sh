#!/bin/bash
# The gate's memory and files together, on 256 possible CPUs with 128 home agents.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

test_the_gate_stays_under_2560_kib() {
    local kib
    expect 0 tests/bench/memory
    echo "$output"
    kib=$(awk '$1 == "CPUs" && $2 == "0-255" { print $3 + $4 }' <<<"$output")
    # The tables and the programs alone take more than the lower figure.
    ((kib > 1024 && kib < 2560)) || fail "the gate takes '$kib' KiB"
    expect 0 as alice msrgate explain read 0x27f8 # the last agent's counter
}

run_tests test_the_gate_stays_under_2560_kib

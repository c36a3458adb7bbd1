#!/bin/bash
# The rig starts a boot again if it never reached its test, and in no other case.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/lib.sh
RIG_BOOT=host . tests/system/lib.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

assert_restarts() {
    assert_equal "$(grep -c 'never reached its test; starting it again' <<<"$output" || true)" "$1"
}

# Like tests/rig/guest, but its first QEMU is ended while it boots.
guest_that_loses_a_boot() {
    tests/rig/guest --qemu "-pidfile $scratch/pid" "$@" &
    until [ -s "$scratch/pid" ]; do
        kill -0 $! || return
        sleep 0.1
    done
    kill -KILL "$(<"$scratch/pid")"
    wait $!
}

test_a_lost_boot_is_replaced_and_a_failed_test_is_not() {
    expect 7 guest_that_loses_a_boot -- sh -c 'echo the test ran; exit 7'
    assert_restarts 1
    assert_equal "$(grep -c 'the test ran' <<<"$output")" 1
}

test_a_boot_that_stalls_is_given_up_after_three_tries() {
    # With -S, QEMU never starts the guest's CPUs.
    expect 125 tests/rig/guest --qemu -S --boot-timeout 0.5 --timeout 3600 -- true
    assert_restarts 2
    assert_output 'none of 3 boots reached its test'
}

test_a_guest_that_dies_in_its_test_is_not_replaced() {
    expect 125 tests/rig/guest -- reboot -f
    assert_restarts 0
    assert_output 'no status'
}

test_a_mistake_in_a_model_names_its_line() {
    expect 125 tests/rig/guest --model milan --model-line 'event 0xc0 900' \
        --model-line 'msr 0x10 scope=socket' -- true
    assert_output 'model-lines:2: unknown word: socket'
    assert_restarts 0
    expect 125 tests/rig/guest --model milano -- true
    assert_output 'unknown model: milano'
}

run_tests test_a_lost_boot_is_replaced_and_a_failed_test_is_not \
    test_a_boot_that_stalls_is_given_up_after_three_tries \
    test_a_guest_that_dies_in_its_test_is_not_replaced test_a_mistake_in_a_model_names_its_line

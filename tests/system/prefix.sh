#!/bin/bash
# An installation under another prefix, made from a clone that no longer exists.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

prefix=/opt/site/msrgate

# assert_tree_works PREFIX
assert_tree_works() {
    expect 0 "$1/bin/msrgate" load --group perf --cpu GenuineIntel-6-55
    # shellcheck disable=SC2016 # the shell under `run` shows its own mappings
    expect 0 as alice "$1/bin/msrgate" run -- sh -c 'wrmsr 0x186 0x4100c0 && cat /proc/$$/maps; exit'
    assert_output " $1/lib/msrgate/libmsrgate-run.so"
    expect 127 as alice rdmsr 0x20c
    expect 0 "$1/bin/msrgate" unload
}

test_it_works_under_its_prefix() {
    rm -r /src/policy /src/packaging
    expect 1 command -v msrgate
    expect 0 grep "^ExecStart=$prefix/bin/msrgate " $prefix/lib/systemd/system/msrgate.service
    assert_tree_works $prefix
}

test_it_works_when_moved() {
    mv $prefix /opt/moved
    assert_tree_works /opt/moved
}

run_tests test_it_works_under_its_prefix test_it_works_when_moved

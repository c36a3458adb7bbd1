# shellcheck shell=bash
# The two model checkers. Each function runs in the top folder of a scratch copy of the source, and
# prints one line for each thing that is wrong: none if the proof holds.
: "${cbmc_folder:?}"

# Debian 13's CBMC needs that release's C library, so both are unpacked and neither is installed.
fetch_cbmc() {
    use_suites trixie
    unpack_packages "$1" cbmc minisat libc6 libstdc++6 libgcc-s1 zlib1g
}

run_cbmc() {
    local libraries=$cbmc_folder/usr/lib/x86_64-linux-gnu
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:${libraries%/*}" \
        "$cbmc_folder/usr/bin/cbmc" "tests/proofs/$1.c" --function "prove_$1" -I . -I loader \
        -D_GNU_SOURCE --unwind 65 --unwinding-assertions --drop-unused-functions --slice-formula \
        "${@:2}" >output 2>&1
}

# with_cbmc HARNESS: CBMC also checks each array index, pointer and shift. proof.h explains the
# second run.
with_cbmc() {
    if ! run_cbmc "$1" --stop-on-fail; then
        grep -A 3 '^Violated property' output || tail -n 20 output
        return
    fi
    run_cbmc "$1" -DFIND_CASES --no-standard-checks || true
    grep -q ' reachable: .*: FAILURE$' output || echo "CBMC found no case at all"
    grep ' reachable: .*: SUCCESS$' output | sed 's/SUCCESS$/there is no such case/' || true
}

# with_spin MODEL [OPTION...]: the search is exhaustive, or else it fails.
with_spin() {
    if spin "${@:2}" -a "tests/proofs/$1" >output 2>&1 &&
        gcc -O1 -w -DSAFETY -o pan pan.c >output 2>&1 && ./pan -n -b -m100000 -w22 >output 2>&1; then
        grep -q 'errors: 0$' output && ! grep -q 'not completed' output && return
    fi
    grep '^pan:1:' output || { echo "the search did not finish" && tail -n 20 output; }
}

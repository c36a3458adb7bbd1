# shellcheck shell=bash
# Assertions for shell tests. They report as cmocka does, so that one count covers both.
[ -n "${RIG_BOOT-}" ] || { echo "Run this under tests/rig/guest." >&2 && exit 2; }
patterns=("$@")
failures=0

fail() {
    echo "${BASH_SOURCE[-1]}: $*" >&2
    exit 1
}

# as USER COMMAND...: with the user's groups and no capability.
as() {
    HOME=/home/$1 USER=$1 LOGNAME=$1 setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"
}

# expect STATUS COMMAND...: leaves what the command printed, on both streams, in $output.
expect() {
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    [ "$status" = "$1" ] || fail "'${*:2}' exited with $status, not $1:"$'\n'"$output"
}

# assert_output REGEX and refute_output REGEX: about the last `expect`.
assert_output() {
    grep -qE -- "$1" <<<"$output" || fail "no match for '$1' in:"$'\n'"$output"
}

refute_output() {
    ! grep -qE -- "$1" <<<"$output" || fail "unwanted match for '$1' in:"$'\n'"$output"
}

assert_equal() {
    [ "$1" = "$2" ] || fail "got '$1', expected '$2'"
}

# assert_near WHAT VALUE EXPECTED PERCENT
assert_near() {
    echo "$1: $2"
    awk -v value="$2" -v expected="$3" -v percent="$4" 'BEGIN { error = value - expected
        exit !(value ~ /^[0-9.]+$/ && (error < 0 ? -error : error) <= expected * percent / 100) }' ||
        fail "$1 is '$2', not within $4% of $3, in:"$'\n'"$output"
}

# eventually COMMAND...: waits up to a minute for it to succeed.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        [ $SECONDS -lt $deadline ] || fail "'$*' never succeeded"
        sleep 0.2
    done
}

# use_policy [LOAD_OPTION...] <YAML: loads the gate, or applies to the one that is loaded.
use_policy() {
    mkdir -p /etc/msrgate
    cat >/etc/msrgate/policy.yaml
    if [ -e /run/msrgate/live ] && [ $# = 0 ]; then
        expect 0 msrgate apply
    else
        expect 0 msrgate load "$@"
    fi
}

# Under systemd, for the msrgate that the rig has copied in.
install_units() {
    local unit
    for unit in msrgate.service msrgate-kept.service; do
        sed s,@PREFIX@,/usr/local, packaging/systemd/$unit.in >/etc/systemd/system/$unit
    done
    install packaging/systemd/stop-hook /usr/local/lib/msrgate
}

is_chosen() {
    local pattern
    for pattern in "${patterns[@]}"; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $1 != $pattern ]] || return 0
    done
    [ ${#patterns[@]} = 0 ]
}

# run_tests FUNCTION...: each in a subshell that stops at the first failing command. The script's
# arguments, if any, choose among them. Never call it under `if`, && or ||, which turn that off.
run_tests() {
    local name status
    set +e
    for name; do
        is_chosen "$name" || continue
        echo "[ RUN      ] $name"
        (
            set -eE
            trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
            "$name"
        )
        status=$?
        if [ $status = 0 ]; then
            echo "[       OK ] $name"
        else
            echo "[  FAILED  ] $name"
            failures=$((failures + 1))
        fi
    done
    [ $failures = 0 ]
}

# reboot_guest reboot|soft-reboot: under systemd only. The script then starts again on the same disk, with
# RIG_BOOT one higher.
reboot_guest() {
    [ $failures = 0 ] || exit 1
    systemctl "$1"
    sleep infinity
}

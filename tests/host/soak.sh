#!/bin/bash
# Usage: tests/host/soak.sh SECONDS KERNEL...
# Runs test_soak for so long on each kernel, and adds up the tables that it prints.
set -euo pipefail
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]{0,7}$ ]] || { sed -n '2,3s/^# //p' "$0" >&2 && exit 2; }
cd "$(dirname "$0")/../.."

# Guests take turns, so a long soak is many short boots.
SECONDS_IN_ONE_BOOT=120
log=$(mktemp)
trap 'rm -f "$log"' EXIT
status=0

for ((left = $1; left > 0 && status == 0; left -= seconds)); do
    seconds=$((left < SECONDS_IN_ONE_BOOT ? left : SECONDS_IN_ONE_BOOT))
    for kernel in "${@:2}"; do
        echo "== Linux $kernel, $seconds seconds"
        tests/rig/guest --kernel "$kernel" --append 'preempt=full rcupdate.rcu_expedited=1' \
            --timeout $((seconds + 180)) -- \
            env SOAK_SECONDS=$seconds SOAK_SEED=$RANDOM test_soak </dev/null | tee -a "$log" || status=1
    done
done

echo "== In all"
awk '/^writer / && !headed++
    /^[a-z][a-z_-]*( +[0-9]+)+$/ {
        if (!($1 in columns))
            names[++count] = $1
        columns[$1] = NF
        for (i = 2; i <= NF; i++)
            sum[$1, i] += $i
    }
    END {
        for (row = 1; row <= count; row++) {
            printf "%-44s", names[row]
            for (i = 2; i <= columns[names[row]]; i++)
                printf " %10.0f", sum[names[row], i]
            print ""
        }
    }' "$log"
exit $status

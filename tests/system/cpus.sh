#!/bin/bash
# On one test CPU, booted with default settings, a member measures a known loop and the model's
# wattage with `msrgate stat` and with each stock tool.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

INSTRUCTIONS=200000000
WATTS=100

is_intel() {
    grep -q GenuineIntel /proc/cpuinfo
}

assert_instructions() {
    assert_near "instructions on CPU $1" "$2" $INSTRUCTIONS 1
}

# A tool reads the clock and the energy at slightly different times, and the host may stop the
# guest in between. So each measurement lasts over a second, and the margin is wider.
assert_watts() {
    assert_near watts "$1" $WATTS 5
}

# assert_only_refused REGEX: `msrgate run` had nothing else to say during the last `expect`.
assert_only_refused() {
    assert_equal "$(sed -En "/$1/d; s/.*(msrgate: )/\1/p" <<<"$output")" ''
}

# expect_failure COMMAND...: as `expect`, for tools that crash in some versions and exit in others.
expect_failure() {
    ! output=$("$@" 2>&1) || fail "'$*' succeeded:"$'\n'"$output"
}

# grant PROFILES: both ways of docs/tools.md. A running gate gets the file, which is quicker.
grant() {
    local policy="{version: 1, watchdog: pause, grants: [{group: perf, profiles: [$1]}]}"
    if [ ! -e /run/msrgate/live ]; then
        expect 0 msrgate load --group perf --profile "$1"
    elif ! grep -qsxF "$policy" /etc/msrgate/policy.yaml; then
        # shellcheck disable=SC2119 # it needs no option
        use_policy <<<"$policy"
    fi
}

tsc_megahertz() {
    dmesg | sed -En 's/.*tsc: Detected ([0-9.]+) MHz processor/\1/p'
}

# stat_field EVENT FIELD
stat_field() {
    jq -r --arg name "$1" ".seconds as \$seconds | .events[] | select(.name == \$name) | $2" \
        <<<"$output"
}

stat_counts_after_the_first_steps() {
    local cpu
    assert_equal "$(</proc/sys/kernel/nmi_watchdog)" 1
    expect 0 msrgate load --group perf
    for cpu in 0 1; do
        expect 0 as alice msrgate stat --json --cpus $cpu -- taskset -c $cpu loop
        assert_instructions $cpu "$(stat_field instructions:u .count)"
    done
}

stat_measures_power_and_intervals() {
    grant likwid,energy
    expect 1 as alice msrgate stat -o /root/counts -- echo the command ran
    assert_equal "$output" 'msrgate: cannot write /root/counts: Permission denied'
    expect 0 as alice msrgate stat --json -I 300 -o /tmp/counts -- sh -c 'loop & sleep 1.2; wait'
    assert_equal "$output" ''
    output=$(tail -n 1 /tmp/counts)
    # shellcheck disable=SC2016 # jq expands it
    assert_watts "$(stat_field energy-pkg '.joules / $seconds')"
    assert_watts "$(stat_field energy-pkg .watts)"
    assert_near "instructions per cycle" "$(stat_field instructions:u .per_cycle)" 0.5 2
    # The model's APERF and MPERF run alike, so a busy CPU seems to run at the rate of its TSC.
    assert_near "MHz while busy" "$(stat_field aperf '.busy_ghz * 1000')" "$(tsc_megahertz)" 5
    expect 0 jq --exit-status --slurp 'def counts: [.events[] | .count // 0];
        length > 2 and (.[:-1] | map(counts) | transpose | map(add)) == (last | counts)' /tmp/counts
}

selftest_passes() {
    grant likwid,energy
    expect 0 as alice msrgate selftest
}

# likwid_field NAME_REGEX COLUMN: from likwid's CSV.
likwid_field() {
    awk -F , -v name="^($1)\$" -v column="$2" '$1 ~ name { print $column }' <<<"$output"
}

# assert_likwid_counted CPU COLUMN
assert_likwid_counted() {
    assert_instructions "$1" "$(likwid_field 'INSTR_RETIRED_ANY|RETIRED_INSTRUCTIONS' "$2")"
}

assert_likwid_measured_power() {
    # On Zen 4, likwid 5.4 names the package's register after the L3 cache.
    assert_watts "$(likwid_field 'Power( PKG| L3)? .W.' 2)"
    refute_output 'ERROR|in use'
}

# likwid tries every RAPL domain and the energy bias, also where the CPU lacks them.
LIKWID_PROBES='read .*\(0x(641|64d)\)'
[ "$RIG_MODEL" != granite-rapids ] || LIKWID_PROBES='read .*\(0x(1b0|639|641)\)'

OUT_OF_REACH='.*behind PCI or MMIO.*stat -e memory-read,memory-write'

likwid_counts() {
    grant likwid,energy
    echo 'loop; sleep 1' >/tmp/workload
    expect 0 as alice likwid-perfctr -M 0 -O -C 1 -g ENERGY sh /tmp/workload
    assert_likwid_counted 1 3
    assert_likwid_measured_power
    assert_equal "$(msrgate log | sed -En "/$LIKWID_PROBES/d; /likwid/p")" ''
}

likwid_markers_count() {
    grant likwid,energy
    expect 0 as alice msrgate run -- likwid-perfctr -M 0 -O -C 0,1 -g ENERGY -m marked
    assert_output '^call count,3,3,'
    assert_likwid_counted 0 3
    assert_likwid_counted 1 4
    assert_likwid_measured_power
    assert_only_refused "$LIKWID_PROBES"
}

# assert_bandwidth GROUP MEGABYTES: likwid's clock starts after its counters, so this lasts long.
assert_bandwidth() {
    expect 0 as alice likwid-perfctr -M 0 -O -C 0 -g "$1" sleep 3
    assert_near "MB/s of $1" "$(likwid_field 'Memory (read )?bandwidth.*' 2 | sed -n 1p)" "$2" 1
}

likwid_measures_memory_on_zen() {
    grant likwid,energy,uncore
    case $RIG_MODEL in
    rome) assert_bandwidth MEM 10240 ;;
    milan) assert_bandwidth MEM1 5120 && assert_bandwidth MEM2 5120 ;;
    genoa) assert_bandwidth MEMREAD 7680 ;;
    turin) assert_bandwidth MEM 10752 ;;
    esac
}

likwid_measures_l3_on_zen() {
    local group=L3CACHE
    [ "$RIG_MODEL" != rome ] || group=L3
    grant likwid,energy,uncore
    expect 0 as alice msrgate run -- likwid-perfctr -M 0 -O -C 0 -g $group sleep 1
    assert_near "L3 lookups in a second" "$(likwid_field 'L3_(ACCESS|CACHE_REQ|LOOKUP_STATE_ALL_TYPES|ACCESS_ALL_TYPES)' 3)" 30000000 20
    # likwid 5.2 programs Zen 3 as if it were Zen 2, and so asks for one core.
    assert_only_refused 'which changed bit 47'
    expect 0 msrgate status
    refute_output alice
}

likwid_reaches_the_boxes_and_is_told_of_the_rest() {
    local clock=UNCORE_CLOCK
    [ "$RIG_MODEL" != icelake-sp ] || clock=UNCORE_CLOCKTICKS
    grant likwid,energy,uncore
    expect 0 as alice msrgate run -- likwid-perfctr -M 0 -O -C 0 -g $clock:UBOXFIX sleep 1
    assert_near "uncore clock in a second" "$(likwid_field $clock 3)" 2000000000 20
    assert_only_refused "$LIKWID_PROBES|merged .* bit 20"
    expect 0 as alice msrgate release
    expect 0 as alice msrgate run -- likwid-perfctr -M 0 -C 0 -g MEM true
    assert_equal "$(grep -c "^msrgate: $OUT_OF_REACH" <<<"$output")" 1
}

likwid_does_not_know_the_cpu() {
    grant likwid,energy
    expect_failure as alice msrgate run -- likwid-perfctr -M 0 -C 1 -g ENERGY true
    assert_output 'Unsupported .*[Pp]rocessor'
    refute_output '^msrgate:'
}

turbostat_measures_power() {
    grant turbostat,energy
    # Without --quiet it also reads and prints the CPU's configuration.
    # Its first sample races with its own timer thread, and can be off by a whole wrap.
    expect 0 as alice msrgate run -- turbostat --show PkgWatt --interval 1 --num_iterations 2
    assert_watts "$(grep -xA 1 PkgWatt <<<"$output" | tail -n 1)"
    refute_output '^msrgate:'
    expect 0 as alice msrgate run -- turbostat true
    assert_output 'TSC_MHz'
    if is_intel; then
        refute_output '^msrgate:'
    else
        # turbostat 6.12 tries Intel's count of SMIs on every CPU.
        assert_only_refused 'read .*\(0x34\)'
    fi
}

# run_pcm COMMAND...: pcm itself stays on CPU 1.
run_pcm() {
    as alice env PCM_NO_PERF=1 PCM_NO_RDT=1 taskset -c 1 msrgate run -- pcm -csv -- "$@"
}

# pcm_field GROUP NAME: pcm's CSV has two lines of headings.
pcm_field() {
    awk -F , -v group="$1" -v name="$2" '/^System,/ { split($0, groups) }
        /^Date,/ { for (i = 1; i <= NF; i++) if (groups[i] == group && $i == name) column = i }
        /^[0-9]+-[0-9]+-[0-9]+,/ && column { print $column }' <<<"$output"
}

# From Sapphire Rapids on, pcm needs the ACPI table that locates PCI configuration space.
pcm_needs_the_pci_table() {
    grant pcm,energy
    expect_failure run_pcm /bin/true
    assert_output "Can't open MCFG table"
    assert_output 'terminate called'
    # docs/tools.md has root copy the table to this place. QEMU's machine has none, so this writes
    # one: a header that gives the length, and a record of zeros, which stands for bus 0 alone.
    mkdir -p /pcm/sys/firmware/acpi/tables
    { printf 'MCFG\x3c' && head -c 55 /dev/zero; } >/pcm/sys/firmware/acpi/tables/MCFG
}

# pcm also programs the uncore, and asks for the time in idle states that newer CPUs lack.
PCM_EXTRAS="said once|$OUT_OF_REACH|refused to read .*\\(0x3f[ce]\\)"
LEFT_RUNNING='msrgate release'

pcm_counts() {
    grant pcm,energy
    expect 0 run_pcm /src/bin/loop-on 0
    assert_instructions 0 "$(pcm_field 'Core0 (Socket 0)' INST | awk '{ printf "%d", $1 * 1e6 }')"
    assert_only_refused "$PCM_EXTRAS|$LEFT_RUNNING"
    # On a client, pcm uses no box that MSRs reach.
    local missing=1
    [ "$RIG_MODEL" != alder-lake ] || missing=0
    assert_equal "$(grep -c 'the profile .uncore. is missing' <<<"$output")" $missing
    assert_equal "$(grep -c "$OUT_OF_REACH" <<<"$output")" 1
}

pcm_programs_the_boxes_that_msrs_reach() {
    grant pcm,energy,uncore
    expect 0 run_pcm /bin/true
    assert_only_refused "no profile has this part|merged |$OUT_OF_REACH|\\(0x3f[ce]\\)|$LEFT_RUNNING"
    expect 0 as alice msrgate release
}

pcm_measures_power() {
    grant pcm,energy
    expect 0 run_pcm /bin/sleep 1.5
    # pcm gives the time in millions of TSC ticks.
    assert_watts "$(awk -v joules="$(pcm_field System 'Proc Energy (Joules)')" \
        -v ticks="$(pcm_field System 'TIME(ticks)')" -v megahertz="$(tsc_megahertz)" \
        'BEGIN { print joules / (ticks / megahertz) }')"
}

pcm_leaves_counters_that_its_user_can_release() {
    grant pcm,energy
    expect 0 run_pcm /bin/true
    assert_output "$LEFT_RUNNING"
    expect 0 msrgate status
    assert_output alice
    expect 0 as alice msrgate release
    expect 0 msrgate status
    refute_output alice
}

[ -z "${NEWEST_LIKWID-}" ] || cp -rlfP /opt/newest-likwid/. /
likwid=$(likwid-perfctr --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+')
pcm=$(dpkg-query -Wf '${source:Upstream-Version}' pcm)
echo "$RIG_MODEL, Linux $(uname -r), likwid $likwid, pcm $pcm, $(turbostat --version 2>&1)"

tests=(stat_counts_after_the_first_steps stat_measures_power_and_intervals selftest_passes)
case $RIG_MODEL/$likwid in
alder-lake/* | hygon/* | sapphire-rapids/5.2.* | genoa/5.2.*) tests+=(likwid_does_not_know_the_cpu) ;;
*) tests+=(likwid_counts likwid_markers_count) ;;
esac
case $RIG_MODEL/$likwid in
genoa/5.2.*) ;;
rome/* | milan/* | genoa/*) tests+=(likwid_measures_{memory,l3}_on_zen) ;;
turin/*) tests+=(likwid_measures_memory_on_zen) ;; # it has no group for the L3 cache
haswell-ep/* | skylake-sp/* | icelake-sp/*) tests+=(likwid_reaches_the_boxes_and_is_told_of_the_rest) ;;
esac
tests+=(turbostat_measures_power)
case $RIG_MODEL in
sapphire-rapids | granite-rapids) tests+=(pcm_needs_the_pci_table) ;;
esac
# On Sapphire Rapids pcm 202302 must also open a PCI device, and never starts if it cannot.
if is_intel && [ "$RIG_MODEL/$pcm" != sapphire-rapids/202302 ]; then
    tests+=(pcm_counts pcm_measures_power pcm_leaves_counters_that_its_user_can_release pcm_programs_the_boxes_that_msrs_reach)
fi
run_tests "${tests[@]}"

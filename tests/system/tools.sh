#!/bin/bash
# Which accesses Debian 12's tools make, run by a member who holds no capability, and what they are
# told when they lack something. cpus.sh checks their results. The test CPU chooses the tests.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

PERFCTR=(likwid-perfctr -M 0 -g BRANCH)

# grant PROFILES
grant() {
    # shellcheck disable=SC2119 # it needs no option
    use_policy <<END
version: 1
watchdog: pause
grants:
  - group: perf
    profiles: [$1]
    registers:
      - {msr: 0x20e, write: 0xfffff, unsafe: true}
END
}

logged() {
    msrgate log | cut -d ' ' -f 2- | sort
}

# traced STATUS COMMAND...: runs it as alice, and sets $trace to the accesses that reached the CPU
# and $refused to what the gate logged meanwhile.
traced() {
    local before
    before=$(logged)
    trace-accesses start read write ioctl
    expect "$1" as alice "${@:2}"
    trace=$(trace-accesses show | sort -u)
    refused=$(comm -13 - <(logged) <<<"$before")
}

# served COMMAND...: nothing is refused or merged, but for likwid's probes of two RAPL domains that
# Skylake-SP lacks.
served() {
    local probes='read .*\(0x(641|64d)\)'
    traced 0 "$@"
    assert_equal "$(sed -E "/$probes/d" <<<"$refused")" ''
    assert_equal "$(sed -En "/$probes/d; /^msrgate:/p" <<<"$output")" ''
}

# assert_made KIND CPU MSR[=VALUE]...
assert_made() {
    local access
    for access in "${@:3}"; do
        [[ $access = *=* ]] || access+="=0"
        grep -qx "$1 $2 ${access/=/ }" <<<"$trace" || fail "no $1 of $access on $2 in:"$'\n'"$trace"
    done
}

# assert_written_in_order CPU MSR=VALUE...: other writes may come between them.
assert_written_in_order() {
    local written rest access
    written=$(trace-accesses show | awk -v cpu="$1" '$1 != "read" && $2 == cpu {
        printf "<%s=%s>", $3, $4 }')
    rest=$written
    for access in "${@:2}"; do
        [[ $rest = *"<$access>"* ]] || fail "no write of $access in its place on $1 in: $written"
        rest=${rest#*"<$access>"}
    done
}

assert_counted_on_intel() {
    assert_made "$1" "$2" 309 30a 30b 38d=222 38f=700000003 390=c00000070000000f 3f1 38f 38d
    assert_made read "$2" 309 30a 30b c1 c2
    assert_output INSTR_RETIRED_ANY
}

assert_counted_on_amd() {
    assert_made "$1" "$2" c0010200=100c0 c0010200=4100c0 c0010201 c0010015=c9006011
    assert_made read "$2" c0010201 c0010203 c0010205 c0010207 c00000e7 c00000e8
    assert_output RETIRED_INSTRUCTIONS
}

intel_the_member_has_no_capability() {
    grant likwid,energy
    expect 0 as alice msrgate run -- grep -E '^(Uid|Cap(Prm|Eff|Amb))' /proc/self/status
    assert_equal "$(awk '{ printf "%d ", $2 }' <<<"$output")" '1000 0 0 0 '
    assert_equal "$(getcap -r /usr/bin /usr/sbin /usr/local)" ''
}

intel_likwid_perfctr() {
    grant likwid,energy
    served "${PERFCTR[@]}" -C 0 true
    assert_counted_on_intel write 0
}

intel_likwid_markers() {
    served msrgate run -- "${PERFCTR[@]}" -C 0,1 -m marked
    assert_counted_on_intel ioctl 0
    assert_counted_on_intel ioctl 1
    assert_output 'call count +\| +3 +\| +3 '
}

intel_likwid_powermeter() {
    served likwid-powermeter -M 0 -s 1s
    assert_made read 0 606 611 619
    assert_output 'Domain PKG'
}

intel_likwid_counts_without_energy() {
    grant likwid
    traced 0 msrgate run -- "${PERFCTR[@]}" -C 0 true
    assert_counted_on_intel ioctl 0
    assert_output '^msrgate: refused to read .*0x611'
    refute_output '^msrgate: (refused to write|merged)'
}

intel_likwid_is_told_what_monitor_lacks() {
    grant monitor
    # With no workload: when likwid cannot start counting, it leaves its child stopped for ever.
    traced 1 msrgate run -- "${PERFCTR[@]}" -C 0 -S 1s
    assert_output '^msrgate: refused to write .*0x390'
    expect 0 as alice msrgate release
}

intel_turbostat() {
    grant turbostat,energy
    expect 250 as alice turbostat --quiet true
    assert_output CAP_SYS_RAWIO
    wrmsr -p 1 0x20e 0x5000
    served msrgate run -- turbostat --add msr0x20e,cpu,raw,Planted sleep 0.1
    assert_made read 0 34 3fd 611 619
    assert_made read 1 34 3fd 20e
    assert_output 0x0000000000005000
}

intel_turbostat_is_told_what_it_lacks() {
    grant turbostat
    traced 255 msrgate run -- turbostat --quiet true
    assert_output '^msrgate: refused to read .*0x611'
}

# pcm programs each CPU from a thread of its own, so `run` sends the writes through the ioctl.
intel_pcm_programs_each_cpu() {
    local cpu
    grant pcm,energy
    traced 0 env PCM_NO_PERF=1 PCM_NO_RDT=1 msrgate run -- pcm -- /bin/true
    assert_written_in_order 0 186=0 8b=0 38f=0
    for cpu in 0 1; do
        assert_written_in_order $cpu 38f=0 309=0 30a=0 30b=0 38d=333 \
            c1=0 186=4320d1 c2=0 187=4304d1 c3=0 188=4310d1 c4=0 189=4302d1 \
            390=70000000f 38f=70000000f 38f=700000000 186=0 187=0 188=0 189=0
        assert_made ioctl $cpu 38d=333 186=4320d1 38f=70000000f
    done
    expect 0 as alice msrgate release
}

intel_pcm_msr() {
    served pcm-msr -c 1 -w 0x1234 0x20e
    assert_made write 1 20e=1234
    assert_output 'Read value 0x1234'
    traced 0 msrgate run -- pcm-msr -c 1 -w 0x101235 0x20e
    assert_output '^msrgate: refused to write 0x101235 to .*0x20e.* on CPU 1: .*bit 20'
    assert_equal "$(rdmsr -p 1 0x20e)" 1234
}

intel_dd_and_python() {
    wrmsr -p 1 0x20e 0x6000
    served sh -c 'dd if=/dev/cpu/1/msr iflag=skip_bytes skip=526 bs=8 count=1 | od -An -tx8'
    assert_made read 1 20e
    assert_output 0000000000006000
    served python3 -c '
with open("/dev/cpu/1/msr", "rb", buffering=0) as device:
    device.seek(0x20e)
    print(hex(int.from_bytes(device.read(8), "little")))'
    assert_made read 1 20e
    assert_equal "$output" 0x6000
}

intel_wrmsr_under_strace() {
    traced 127 strace -o /dev/null wrmsr 0x20e 0x7000
    assert_output 'not supported'
    served msrgate run -- strace -o /dev/null wrmsr 0x20e 0x7000
    assert_made ioctl 0 20e=7000
}

intel_privileged_programs_are_not_helped() {
    install -m 4755 /usr/bin/id /home/alice/setuid
    expect 0 as alice msrgate run -- /home/alice/setuid -u
    assert_output 'setuid is setuid or setgid, so .run. cannot help it'
    install /usr/bin/id /home/alice/capable
    setcap cap_net_raw=ep /home/alice/capable
    expect 0 as alice msrgate run -- /home/alice/capable -u
    assert_output 'capable has file capabilities, so .run. cannot help it'
}

amd_likwid_perfctr() {
    grant likwid,energy
    served "${PERFCTR[@]}" -C 0 true
    assert_counted_on_amd write 0
    # likwid also writes 0 to these two when they read 0. The gate must pass that on, although the
    # CPU then faults, which wrmsr reports with status 4.
    traced 4 sh -c 'wrmsr 0xc00000e7 0; wrmsr 0xc00000e8 0'
    assert_made write 0 c00000e7 c00000e8
}

amd_likwid_markers() {
    served msrgate run -- "${PERFCTR[@]}" -C 0,1 -m marked
    assert_counted_on_amd ioctl 0
    assert_counted_on_amd ioctl 1
    assert_output 'call count +\| +3 +\| +3 '
}

amd_likwid_powermeter() {
    served likwid-powermeter -M 0 -s 1s
    assert_made read 0 c0010299 c001029a c001029b
    assert_output 'Domain PKG'
}

amd_turbostat() {
    grant turbostat,energy
    served msrgate run -- turbostat sleep 0.1
    assert_output TSC_MHz
    assert_made read '[01]' 8b
}

haswell_cpupower_monitor() {
    grant turbostat
    traced 1 cpupower monitor true
    assert_equal "$trace" ''
    served msrgate run -- cpupower monitor id
    assert_made read 1 3fa 3fe 60d
    assert_output "uid=1000"
    refute_output euid
    assert_output SandyBridge
}

case $RIG_MODEL in
skylake-sp)
    run_tests intel_the_member_has_no_capability intel_likwid_perfctr intel_likwid_markers \
        intel_likwid_powermeter intel_likwid_counts_without_energy \
        intel_likwid_is_told_what_monitor_lacks intel_turbostat \
        intel_turbostat_is_told_what_it_lacks intel_pcm_programs_each_cpu intel_pcm_msr \
        intel_dd_and_python intel_wrmsr_under_strace intel_privileged_programs_are_not_helped
    ;;
milan) run_tests amd_likwid_perfctr amd_likwid_markers amd_likwid_powermeter amd_turbostat ;;
haswell-ep) run_tests haswell_cpupower_monitor ;;
*) fail "no tests for the CPU '$RIG_MODEL'" ;;
esac

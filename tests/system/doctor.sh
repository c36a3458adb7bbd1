#!/bin/bash
# `msrgate doctor`. Some tests need boots of their own; see the end, and tests/suites.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

grant_perf() {
    # shellcheck disable=SC2119 # no options
    use_policy <<'END'
version: 1
grants: [{group: perf, registers: [{msr: 0x20e, write: 0xff000, unsafe: true}]}]
exempt: [carol]
END
}

# doctor_after COMMANDS: in a mount namespace of its own, where they fake what the kernel shows.
doctor_after() {
    unshare -m sh -c "$1 && msrgate doctor"
}

# assert_finding SEVERITY CHECK MESSAGE FIX
assert_finding() {
    grep -A 1 -E "^$1 +$2 .*$3" <<<"$output" | grep -qE "fix: .*$4" ||
        fail "no $1 of $2 with '$3' and the fix '$4' in:"$'\n'"$output"
}

test_before_any_policy() {
    expect 0 msrgate doctor
    assert_output '^ok +module .*is installed'
    assert_finding warning gate 'nothing is granted' 'load --group'
    expect 1 as alice msrgate doctor
    assert_finding failure access 'nothing is granted to alice' 'ask root'
    expect 1 doctor_after 'mount -t tmpfs none /lib/modules'
    assert_finding failure module 'no msr driver' CONFIG_X86_MSR
    # modprobe then finds no driver.
    expect 1 /opt/setarch --uname-2.6 msrgate doctor
    assert_output '^ok +kernel +Linux 2\.6.* has every feature'
}

# without NAME COMMAND...: as if the kernel lacked that function. Its last letter changes in the BTF.
without() {
    local btf=/sys/kernel/btf/vmlinux offset status=0
    cat $btf >/tmp/btf
    for offset in $(busybox strings -t d /tmp/btf | awk -v name="$1" '$2 == name { print $1 }'); do
        printf X | dd of=/tmp/btf bs=1 seek=$((offset + ${#1} - 1)) conv=notrunc status=none
    done
    mount --bind /tmp/btf $btf
    "${@:2}" || status=$?
    umount $btf
    return $status
}

assert_nothing_loaded() {
    expect 1 msrgate status
    assert_equal "$(stat -c %a /dev/cpu/0/msr)" 600
}

test_a_kernel_that_can_skip_programs_is_refused() {
    expect 1 without bpf_trampoline_enter sh -c 'msrgate doctor; msrgate load --group perf'
    assert_finding failure kernel 'can skip BPF LSM programs.*bpf_trampoline_enter' 'RHEL 9.4'
    assert_output '^msrgate: this kernel can skip BPF LSM programs'
    assert_nothing_loaded
}

# This kernel sends 32-bit ioctls only through the hook that it now seems to lack.
test_32_bit_ioctls_that_pass_no_hook_are_found() {
    expect 1 without bpf_lsm_file_ioctl_compat msrgate load --group perf --cpu GenuineIntel-6-55
    assert_output 'the gate did not refuse a 32-bit ioctl'
    assert_nothing_loaded
}

test_a_policy_that_is_not_in_force() {
    mkdir -p /etc/msrgate
    echo 'version: 1' >/etc/msrgate/policy.yaml
    expect 1 msrgate doctor
    assert_finding failure gate 'not in force' 'msrgate load'
}

test_a_healthy_node() {
    grant_perf
    expect 0 msrgate doctor
    refute_output '^(warning|failure)|fix:'
    assert_equal "$(awk '{ print $2 }' <<<"$output" | xargs)" \
        'kernel btf lsm module lockdown allow-writes nmi-watchdog msr-safe gate files nodes rawio tables selftest'
    assert_output '^ok +selftest .*.msrgate selftest. as a granted user'
    expect 0 msrgate doctor --json
    assert_output '^\{"severity":"ok","findings":\[\{"check":"kernel","severity":"ok","message":'
}

test_what_the_kernel_lacks() {
    expect 1 doctor_after 'mount -t tmpfs none /sys/kernel/btf'
    assert_finding failure btf missing CONFIG_DEBUG_INFO_BTF
    expect 0 doctor_after 'umount /sys/kernel/security'
    assert_finding warning lsm 'cannot read' 'mount -t securityfs'
    expect 0 doctor_after 'mount -t tmpfs none /sys/module && mkdir /sys/module/msr_safe'
    assert_finding warning msr-safe 'is loaded' rmmod
}

test_allow_writes() {
    local setting=/sys/module/msr/parameters/allow_writes
    echo default >$setting
    expect 0 msrgate doctor
    assert_finding warning allow-writes 'logs a warning' quiet-writes
    echo off >$setting
    expect 0 msrgate load
    expect 0 msrgate doctor
    assert_finding warning allow-writes 'is off' 'command line'
    expect 0 as alice rdmsr 0x20e
    expect 127 as alice wrmsr 0x20e 0x1000
    assert_output 'Operation not permitted'
    echo on >$setting
    expect 0 as alice wrmsr 0x20e 0x1000
}

test_nodes_that_differ_from_the_policy() {
    chmod 600 /dev/cpu/1/msr
    expect 1 msrgate doctor
    assert_finding failure nodes 'CPUs 1 keep out' 'msrgate hotplug'
    expect 0 msrgate hotplug
    chmod o+r /dev/cpu/0/msr
    expect 0 msrgate doctor
    assert_finding warning nodes 'CPUs 0 are open' 'udev rule'
    expect 0 msrgate hotplug
}

test_holders_of_the_capability() {
    local user pids=()
    mkdir /tmp/tools
    cp /bin/rdmsr $'/tmp/tools/old\e[2Jtool'
    setcap cap_sys_rawio=ep /tmp/tools/old*
    for user in mallory carol; do
        setpriv --reuid $user --inh-caps +sys_rawio --ambient-caps +sys_rawio sleep 100 &
        pids+=($!)
        eventually grep -qx sleep /proc/$!/comm
    done
    PATH=$PATH:/tmp/tools expect 0 msrgate doctor
    kill "${pids[@]}"
    assert_finding warning rawio '/tmp/tools/old\\x1b\[2Jtool' 'setcap -r'
    assert_finding warning rawio "process ${pids[0]} \(sleep\) of mallory" exempt
    refute_output carol
}

test_why_a_user_has_no_access() {
    expect 0 as alice msrgate doctor
    assert_output '^ok +access +alice has access by the grant to group perf'
    expect 1 as mallory msrgate doctor
    assert_finding failure access 'none of the granted groups: perf$' 'usermod -aG GROUP mallory'
    expect 1 setpriv --reuid alice --regid alice --clear-groups msrgate doctor
    assert_finding failure access 'not logged in again' 'newgrp perf'

    echo 'monitors: [{name: any, match: {verdict: refused}, action: lockout}]' \
        >>/etc/msrgate/policy.yaml
    expect 0 msrgate apply
    expect 127 as bob rdmsr 0x20c
    expect 1 as bob msrgate doctor
    assert_finding failure access 'locked bob out' 'msrgate unlock bob'
}

test_a_gate_that_is_closed_or_lost() {
    expect 0 as alice sh -c 'sleep 100 </dev/cpu/0/msr >/dev/null 2>&1 & echo $!'
    local holder=$output
    eventually grep -qx sleep "/proc/$holder/comm"
    expect 0 msrgate unload --force
    kill "$holder"
    expect 1 msrgate doctor
    assert_finding failure gate 'is closed' 'msrgate load'
    umount /dev/msrgate /run/msrgate/bpf
    eventually sh -c 'msrgate doctor | grep -q "pins are gone"'
    expect 1 msrgate doctor
    assert_finding failure gate 'pins are gone' 'msrgate load'
}

test_without_the_bpf_lsm() {
    expect 1 msrgate doctor
    assert_finding failure lsm 'not among' "lsm=$(</sys/kernel/security/lsm),bpf"
    expect 1 msrgate load --group perf
    assert_output 'LSM|security module'
    expect 1 msrgate status
    modprobe msr
    assert_equal "$(stat -c %a /dev/cpu/0/msr)" 600
    expect 127 as alice rdmsr 0x10
}

test_under_lockdown() {
    grant_perf
    expect 0 msrgate doctor
    assert_finding warning lockdown 'reads work, but every write fails with EPERM' 'Secure Boot'
    expect 0 as alice rdmsr 0x20e
    assert_equal "$output" 0
    expect 127 as alice rdmsr 0x20c
    assert_output 'Permission denied'
    expect 127 as alice wrmsr 0x20e 0x1000
    assert_output 'Operation not permitted'
    expect 127 as alice msrgate run -- wrmsr 0x20e 0x1000
    assert_output 'Operation not permitted'
    assert_equal "$(rdmsr 0x20e)" 0
}

# These two need a CPU that counts.
# shellcheck disable=SC2119 # no options
test_the_watchdog() {
    local policy=$'version: 1\ngrants: [{group: perf, profiles: monitor}]'
    use_policy <<<"$policy"
    expect 0 as alice msrgate doctor
    assert_finding warning nmi-watchdog 'one counter.*EBUSY' 'watchdog: pause.*nmi_watchdog=0'
    use_policy <<<"$policy"$'\nwatchdog: pause'
    expect 0 as alice msrgate doctor
    assert_output '^ok +nmi-watchdog .*is paused while'
    echo 1 >/proc/sys/kernel/nmi_watchdog
    expect 0 msrgate doctor
    assert_finding warning nmi-watchdog 'should be paused but is on' 'msrgate hotplug'
    use_policy <<<$'version: 1\nwatchdog: pause'
    expect 0 msrgate doctor
    assert_output '^ok +nmi-watchdog .*is on, and pauses when'
}

test_a_reservation() {
    expect 0 msrgate grant job --user alice --profile monitor --cpus 1 --reserve
    expect 0 msrgate doctor
    assert_output '^ok +reservations +perf is kept off CPUs 1$'
    expect 0 msrgate unload
}

test_no_reservation_without_counters() {
    expect 1 msrgate grant job --user alice --profile monitor --reserve
    assert_output 'cannot reserve CPU 0: perf has no hardware counters there'
    expect 0 msrgate status
    refute_output 'job|reserved'
}

case ${RIG_MODEL:+counting}$(</proc/cmdline) in
counting*) run_tests test_the_watchdog test_a_reservation ;;
*lockdown=integrity*) run_tests test_under_lockdown ;;
*lsm=*) run_tests test_without_the_bpf_lsm ;;
*)
    run_tests test_before_any_policy test_a_kernel_that_can_skip_programs_is_refused \
        test_32_bit_ioctls_that_pass_no_hook_are_found \
        test_a_policy_that_is_not_in_force test_a_healthy_node \
        test_what_the_kernel_lacks test_allow_writes test_nodes_that_differ_from_the_policy \
        test_holders_of_the_capability test_why_a_user_has_no_access \
        test_no_reservation_without_counters test_a_gate_that_is_closed_or_lost
    ;;
esac

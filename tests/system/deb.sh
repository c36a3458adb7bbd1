#!/bin/bash
# The life of the Debian package under systemd, over three boots.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

policy=/etc/msrgate/policy.yaml
allow_writes=/sys/module/msr/parameters/allow_writes

write_policy() {
    cat >$policy <<'END'
version: 1
grants:
  - group: perf
    registers: [{msr: 0x20e, write: 0xff000, others: keep, unsafe: true}]
END
}

assert_root_only() {
    assert_equal "$(getfacl -cp /dev/cpu/[01]/msr | sort -u | xargs)" \
        'group::--- other::--- user::rw-'
    [ ! -L /dev/cpu/0/msr_safe ]
    expect 127 as alice rdmsr 0x20e
    assert_output 'Permission denied'
}

assert_member_is_served() {
    expect 0 as alice wrmsr -p 0 0x20e "$1"
    assert_equal "0x$(as alice rdmsr -p 0 0x20e)" "$1"
    expect 127 as alice rdmsr 0x20c
    expect 127 as mallory rdmsr 0x20e
}

property() {
    systemctl show --value -p "$2" "$1"
}

test_installing_grants_nothing() {
    expect 0 dpkg -i /opt/first.deb
    expect 0 systemctl is-enabled msrgate
    expect 1 systemctl is-enabled msrgate-journal
    expect 0 systemctl start msrgate
    assert_equal "$(property msrgate ConditionResult)" no
    expect 1 msrgate status
    modprobe msr
    assert_root_only
}

# assert_udev_turns BEFORE AFTER
assert_udev_turns() {
    echo "$1" >$allow_writes
    udevadm trigger --settle /sys/module/msr
    assert_equal "$(<$allow_writes)" "$2"
}

test_the_write_warning_is_a_setting() {
    assert_udev_turns default default
    touch /etc/msrgate/quiet-writes
    assert_udev_turns default on
    assert_udev_turns off off
}

prepare_a_broken_boot() {
    write_policy
    echo '    profils: [monitor]' >>$policy
    echo msr >/etc/modules-load.d/msr.conf
}

test_a_broken_policy_leaves_the_device_to_root() {
    expect 0 systemctl is-failed msrgate
    expect 0 journalctl -b -u msrgate
    assert_output "policy.yaml:5: error: .*profils"
    expect 0 systemctl is-active systemd-user-sessions
    assert_root_only
    expect 1 msrgate doctor
}

prepare_a_good_boot() {
    write_policy
    rm /etc/modules-load.d/msr.conf
    systemctl --quiet --no-reload enable msrgate-journal
}

test_the_gate_is_up_before_logins() {
    expect 0 systemctl is-active msrgate
    [ "$(property msrgate ActiveEnterTimestampMonotonic)" -le \
        "$(property systemd-user-sessions ExecMainStartTimestampMonotonic)" ]
    [[ $(property slurmd After) = *msrgate.service* ]]
    assert_member_is_served 0x1000
    expect 0 as alice msrgate run -- wrmsr 0x20e 0x2000
    expect 0 msrgate doctor
}

journal_has() {
    [ -n "$(journalctl -q -b -t msrgate "$@")" ]
}

test_refusals_reach_the_journal() {
    expect 127 as bob rdmsr 0x20a
    eventually journal_has MSRGATE_USER=bob MSRGATE_MSR=0x20a MSRGATE_REASON=unlisted
}

test_the_timer_writes_metrics() {
    local folder=/var/lib/prometheus/node-exporter
    mkdir -p $folder
    expect 1 systemctl is-enabled msrgate-metrics.timer
    expect 0 systemctl start msrgate-metrics.timer
    eventually test -e $folder/msrgate.prom
    expect 0 systemctl stop msrgate-metrics.timer
    expect 0 as mallory cat $folder/msrgate.prom
    assert_output '^msrgate_loaded 1$'
    assert_output '^msrgate_hooks_failed 0$'
}

test_reload_applies_or_keeps_the_policy() {
    echo '  - {user: carol, registers: [{msr: 0x10}]}' >>$policy
    expect 127 as carol rdmsr 0x10
    expect 0 systemctl reload msrgate
    expect 0 as carol rdmsr 0x10
    echo '  - {' >>$policy
    expect 1 systemctl reload msrgate
    expect 0 as carol rdmsr 0x10
    write_policy
    expect 0 systemctl reload msrgate
    expect 127 as carol rdmsr 0x10
}

hotplug_is_done() {
    udevadm settle
    [ -z "$(systemctl list-jobs --no-legend 'msrgate*')" ]
}

test_a_cpu_that_comes_online() {
    # The kept value has this bit, which the CPU loses while it is offline.
    wrmsr -p 1 0x20e 0x100000
    expect 0 systemctl reload msrgate
    expect 0 as alice wrmsr -p 1 0x20e 0x101000
    echo 0 >/sys/devices/system/cpu/cpu1/online
    echo 1 >/sys/devices/system/cpu/cpu1/online
    eventually hotplug_is_done
    assert_equal "$(rdmsr -p 1 0x20e)" 0
    expect 127 as alice wrmsr -p 1 0x20e 0x101000
    expect 0 as alice wrmsr -p 1 0x20e 0x1000
    assert_equal "$(rdmsr -p 1 0x20e)" 1000
    expect 0 as alice test -r /dev/cpu/1/msr_safe
}

test_udev_leaves_the_permissions_alone() {
    udevadm trigger --settle --subsystem-match=msr
    assert_member_is_served 0x3000
}

test_the_driver_loaded_again() {
    rmmod msr
    modprobe msr allow_writes=default
    eventually hotplug_is_done
    expect 0 as alice msrgate run -- wrmsr -p 0 0x20e 0x4000
    assert_equal "$(<$allow_writes)" on
}

gate_programs() {
    bpftool -j prog | jq '.[] | select(.type == "lsm") | .id' | sort
}

programs_are_gone() {
    [ -z "$(comm -12 <(echo "$1") <(gate_programs))" ]
}

test_an_upgrade_reloads_in_place() {
    local before
    # The emulated CPU has no counters for a job to be granted.
    expect 0 msrgate load --cpu GenuineIntel-6-55
    before=$(gate_programs)
    expect 0 msrgate grant job1 --user carol --profile monitor --cpus 1
    expect 0 dpkg -i /opt/next.deb
    expect 0 msrgate --version
    assert_output next
    eventually programs_are_gone "$before"
    assert_member_is_served 0x5000
    expect 0 as carol rdmsr -p 1 0x186
    expect 0 systemctl is-active msrgate msrgate-journal
}

# Starts a process that reads registers through one descriptor of alice's; see assert_held_read.
hold_a_descriptor() {
    coproc as alice python3 -uc '
import os, sys
fd = os.open("/dev/cpu/0/msr", os.O_RDONLY)
for line in sys.stdin:
    try:
        print(len(os.pread(fd, 8, int(line, 0))))
    except OSError as error:
        print(error.strerror)'
    assert_held_read 0x20e 8
}

# alice's job changes a register that the policy lets her write.
start_a_job() {
    wrmsr -p 0 0x20e 0x6000
    expect 0 msrgate grant job2 --user alice --profile monitor --cpus 0
    expect 0 as alice wrmsr -p 0 0x20e 0x7000
}

assert_the_job_goes_on() {
    assert_held_read 0x186 8
    assert_held_read 0x20c 'Permission denied'
    assert_equal "$(rdmsr -p 0 0x20e)" 7000
}

assert_the_job_has_ended() {
    assert_held_read 0x186 'Permission denied'
    assert_held_read 0x20e 'Permission denied'
    assert_equal "$(rdmsr -p 0 0x20e)" 6000
}

test_restart_keeps_jobs_and_stop_ends_them() {
    echo 'monitors: [{name: trap, match: {msr: 0x1234}, action: lockout}]' >>$policy
    expect 0 systemctl reload msrgate
    expect 127 as bob rdmsr 0x1234
    start_a_job
    expect 0 as alice wrmsr -p 0 0x186 0x4100c0
    hold_a_descriptor

    expect 0 systemctl restart msrgate
    assert_the_job_goes_on
    expect 0 msrgate status
    assert_output 'owner +CPU 0 general0: alice'
    expect 127 as bob rdmsr 0x20e
    expect 0 msrgate unlock bob
    expect 0 as bob rdmsr 0x20e

    expect 0 systemctl stop msrgate
    assert_the_job_has_ended
    assert_root_only
    write_policy
    expect 0 systemctl start msrgate
    assert_held_read 0x186 'Permission denied'
}

test_a_failed_restart_keeps_jobs_until_stop() {
    start_a_job
    hold_a_descriptor
    echo '  - {' >>$policy
    expect 1 systemctl restart msrgate
    assert_the_job_goes_on
    eventually systemctl --quiet is-active msrgate-kept
    expect 1 systemctl restart msrgate
    assert_the_job_goes_on
    eventually systemctl --quiet is-active msrgate-kept

    expect 0 systemctl stop msrgate
    assert_the_job_has_ended
    write_policy
    expect 0 systemctl reset-failed msrgate
    expect 0 systemctl start msrgate
}

test_removal_leaves_no_descriptor_unconfined() {
    start_a_job
    hold_a_descriptor
    expect 0 dpkg -r msrgate
    assert_the_job_has_ended
    assert_held_read 0x20c 'Permission denied'
    assert_root_only
    expect 0 rdmsr 0x20c
    expect 3 systemctl is-active msrgate msrgate-journal
}

assert_held_read() {
    local answer
    echo "$1" >&"${COPROC[1]}"
    read -r answer <&"${COPROC[0]}"
    assert_equal "$answer" "$2"
}

test_a_gate_loaded_by_hand() {
    expect 0 dpkg -i /opt/first.deb
    assert_root_only
    expect 0 msrgate load --group power --cpu GenuineIntel-6-55
    expect 0 dpkg -i /opt/next.deb
    expect 0 as carol rdmsr 0x186
    expect 127 as alice rdmsr 0x20e
    expect 0 dpkg -P msrgate
    assert_root_only
    [ -e $policy ]
    eventually programs_are_gone "$(gate_programs)"
}

case $RIG_BOOT in
1)
    run_tests test_installing_grants_nothing test_the_write_warning_is_a_setting
    prepare_a_broken_boot
    reboot_guest reboot
    ;;
2)
    run_tests test_a_broken_policy_leaves_the_device_to_root
    prepare_a_good_boot
    reboot_guest reboot
    ;;
*)
    run_tests test_the_gate_is_up_before_logins test_refusals_reach_the_journal \
        test_the_timer_writes_metrics test_reload_applies_or_keeps_the_policy test_a_cpu_that_comes_online \
        test_udev_leaves_the_permissions_alone test_the_driver_loaded_again \
        test_an_upgrade_reloads_in_place test_restart_keeps_jobs_and_stop_ends_them \
        test_a_failed_restart_keeps_jobs_until_stop test_removal_leaves_no_descriptor_unconfined \
        test_a_gate_loaded_by_hand
    ;;
esac

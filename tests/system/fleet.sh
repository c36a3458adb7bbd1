#!/bin/bash
# Runs the commands of docs/fleet.md, which the boot must copy to /src/docs, and holds their output
# to the page's. One guest is both the administrator's machine, as bob, and a node. The page's
# hand-made steps need a guest with one of its three models.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

PAGE=/src/docs/fleet.md
LIMIT=0x610
watts=125 # each allowed write under the old policy has a new value, above the new bound

# blocks SECTION LANGUAGE: the lines of that section's code blocks.
blocks() {
    awk -v section="## $1" -v fence="\`\`\`$2" '/^## / { here = $0 == section }
        /^```/ { inside = here && $0 == fence; next } inside' $PAGE
}

# Runs a line of the page. `cd` and variables carry over to later lines, as in a terminal.
run_line() {
    local command=${1#* } status=0 wanted=0
    [[ $command != *'# exits '* ]] || wanted=${command##*exits }
    case $1 in
    'admin$ '*'&& cd '*)
        as bob bash -c "$command"
        cd "${command##*cd }"
        output=
        ;;
    'admin$ '[a-z]*=\'*) eval "export $command" && output= ;;
    'admin$ ansible'*) output=$(bash -c "$command" 2>&1) || status=$? ;;
    'admin$ '*) output=$(as bob bash -c "$command" 2>&1) || status=$? ;;
    *) output=$(cd "$(copy_to_node)" && bash -c "$command" 2>&1) || status=$? ;;
    esac
    [ "$status" = "$wanted" ] || fail "'$1' exited with $status:"$'\n'"$output"
}

copy_to_node() {
    rm -rf /root/fleet
    cp -r . /root/fleet
    echo /root/fleet
}

# assert_shown TEXT: the last output is the page's, where "..." stands for anything. Runs of spaces
# after a word count as one.
assert_shown() {
    local pattern actual
    pattern=$(sed -E 's/([^ ]) +/\1 /g; s/[][*?\\]/\\&/g' <<<"$1")
    pattern=${pattern//$'\n'.../...}
    pattern=${pattern//...$'\n'/...}
    actual=$(sed -E 's/([^ ]) +/\1 /g' <<<"$output")
    # shellcheck disable=SC2053 # it is a pattern
    [[ $actual == ${pattern//.../*} ]] || fail "the page shows:"$'\n'"$1"$'\n'"not:"$'\n'"$output"
}

follow_section() {
    local lines line command='' shown=''
    mapfile -t lines < <(blocks "$1" console)
    [ ${#lines[@]} -gt 0 ] || fail "no commands under '$1'"
    for line in "${lines[@]}" 'node# end'; do
        if [[ $line != 'admin$ '* && $line != 'node# '* ]]; then
            shown+=${shown:+$'\n'}$line
            continue
        fi
        [ -z "$command" ] || run_line "$command"
        [ -z "$command" ] || assert_shown "$shown"
        command=$line shown=
    done
}

start_from_nothing() {
    rm -rf /etc/msrgate /home/bob/fleet
    modprobe msr
    mkdir -p /usr/share/doc/msrgate/examples
    cp -r /src/packaging/fleet /usr/share/doc/msrgate/examples
    cd /home/bob
}

is_intel() {
    grep -q GenuineIntel /proc/cpuinfo
}

assert_reads() {
    expect 0 as "$1" rdmsr "$2"
}

assert_cannot_read() {
    expect 127 as "$1" rdmsr "$2"
    assert_output 'Permission denied'
}

# assert_limit allowed|refused WATTS: carol sets the package's power limit.
assert_limit() {
    local before value
    before=$(rdmsr -c $LIMIT)
    printf -v value 0x%x $((before & ~0x7fff | $2 * 8))
    [ "$value" != "$before" ] || fail "the limit is $2 W already"
    if [ "$1" = allowed ]; then
        expect 0 as carol wrmsr $LIMIT "$value"
        assert_equal "$(rdmsr -c $LIMIT)" "$value"
    else
        expect 127 as carol wrmsr $LIMIT "$value"
        assert_output 'Permission denied'
        assert_equal "$(rdmsr -c $LIMIT)" "$before"
    fi
}

# assert_access old|new: what real users can do under each of the page's two policies.
assert_access() {
    local energy=0xc001029b
    ! is_intel || energy=0x611
    assert_reads alice 0xe7
    assert_reads carol $energy
    assert_cannot_read mallory 0xe7
    if [ "$1" = old ]; then assert_cannot_read alice $energy; else assert_reads alice $energy; fi
    if ! is_intel; then
        assert_cannot_read carol $LIMIT
    elif [ "$1" = old ]; then
        assert_limit refused 151
        assert_limit allowed $((++watts))
    else
        assert_limit refused 121
        assert_limit allowed 120
    fi
}

the_page_shows_the_shipped_files() {
    local file
    assert_equal "$(blocks 'Write the files' yaml)" "$(
        cd /src/packaging/fleet
        for file in policy/policy.yaml policy/policy.d/*; do echo "# $file" && cat "$file"; done
    )"
}

the_page_goes_from_nothing_to_rollback() {
    start_from_nothing
    follow_section 'Write the files'
    assert_cannot_read alice 0xe7
    follow_section 'Roll out'
    assert_output "warning: unknown user 'telegraf'"
    assert_access old
    echo telegraf:x:999:999::/:/bin/false >>/etc/passwd
    expect 0 msrgate apply
    follow_section 'Review a change'
    assert_access old
    follow_section 'Apply the change'
    assert_access new
    follow_section 'Roll back'
    assert_access old
}

# variant NAME DROP_IN: runs the playbook, with the remaining arguments, on a copy of the folder
# that has one more drop-in.
variant() {
    cp -r . "../$1"
    echo "$2" >"../$1/policy/policy.d/$1.yaml"
    ansible-playbook -i inventory "../$1/rollout.yaml" "${@:3}" >"../$1.log" 2>&1
}

# Ansible runs as root here, since the guest has no sudo. It takes long to start, so the two runs
# that must change nothing go side by side.
ansible_changes_once_and_rolls_out_no_bad_file() {
    export LC_ALL=C.UTF-8
    mkdir -p /dev/shm
    start_from_nothing
    cp -r /src/packaging/fleet . && cd fleet
    echo 'node1 ansible_connection=local ansible_python_interpreter=/usr/bin/python3' >inventory
    mkdir -p /etc/msrgate/policy.d
    echo 'grants: [{user: mallory, profiles: [monitor]}]' >/etc/msrgate/policy.d/withdrawn.yaml
    follow_section 'With Ansible'

    variant trial 'grants: [{user: mallory, profiles: [monitor]}]' --check &
    expect 2 variant bad 'grants: [{group: on-no-node, profiles: [monitor]}]'
    wait $! || fail "$(cat ../trial.log)"
    expect 0 cat ../bad.log
    assert_output "bad.yaml:1: error: unknown group 'on-no-node'"
    expect 0 cat ../trial.log
    assert_output 'gains profile monitor'
    assert_output 'changed=1 .*failed=0'
    expect 0 diff -r policy /etc/msrgate
    assert_reads alice 0x34
    assert_cannot_read mallory 0x34
}

if [ "$RIG_MODEL" ]; then
    run_tests the_page_shows_the_shipped_files the_page_goes_from_nothing_to_rollback
else
    run_tests ansible_changes_once_and_rolls_out_no_bad_file
fi

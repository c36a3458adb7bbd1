#!/bin/bash
# The SPANK plugin under real Slurm and its cgroup plugin, with two slurmd on one machine. Needs
# Debian's userland, --model skylake-sp, and the plugin in /opt.
# shellcheck source=tests/system/lib.sh
. tests/system/lib.sh

SELECT=0x186
ENERGY=0x611

start_slurm() {
    mkdir -p /var/spool/slurm{d-n1,d-n2,ctld} /run/munge
    mount -t cgroup2 none /sys/fs/cgroup
    mkdir -p /sys/fs/cgroup/system.slice
    echo '+cpuset +cpu +memory' | tee /sys/fs/cgroup{,/system.slice}/cgroup.subtree_control >/dev/null
    cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdLogFile=/tmp/slurmd-%n.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
NodeName=DEFAULT Sockets=1 CoresPerSocket=2 ThreadsPerCore=1
NodeName=n1 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7001
NodeName=n2 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7002
PartitionName=all Nodes=n1,n2 Default=YES State=UP
END
    printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes ConstrainCores=yes >/etc/slurm/cgroup.conf
    plug allow=monitor,Energy,reserve
    ip address add 127.0.0.2/8 dev lo # or getaddrinfo fails
    chown munge: /run/munge
    as munge munged
    slurmctld
    slurmd -N n1
    slurmd -N n2
    eventually nodes_are_idle
}

plug() {
    echo "required /opt/spank_msrgate.so msrgate=/usr/local/bin/msrgate $*" >/etc/slurm/plugstack.conf
}

nodes_are_idle() {
    [ "$(sinfo --noheader --format '%T %D')" = 'idle 2' ]
}

grants() {
    msrgate status --json | jq -r '[.grants[].job] | sort | join(" ")'
}

# Prints the CPUs that it may run on, and those on which it can read a counter.
cat >/tmp/probe <<END
#!/bin/bash
while read -r key cpus; do [ "\$key" != Cpus_allowed_list: ] || break; done </proc/self/status
for cpu in 0 1; do
    result=\$(rdmsr -p \$cpu $SELECT 2>&1) && readable+=,\$cpu
    [[ \$result =~ ^[0-9a-f]+$|Permission\ denied$ ]] || exit 1
done
echo "\${SLURMD_NODENAME-shell} runs on \$cpus, reads on \${readable#,}."
END
# Starts a counter on its CPU, and then probes each time that it is asked.
cat >/tmp/waiter <<END
#!/bin/bash
cpu=\$(sed -n 's/^Cpus_allowed_list:\s//p' /proc/self/status)
wrmsr -p \$cpu $SELECT 0x4100c0
while echo "run \${SLURM_RESTART_COUNT-0}: \$(/tmp/probe)"; do
    until rm /tmp/ask-\$SLURM_JOB_ID 2>/dev/null; do sleep 0.3; done
done
END
chmod +x /tmp/probe /tmp/waiter

submit() {
    (cd /tmp && as alice sbatch --parsable --output '/tmp/job-%j' --open-mode append "$@")
}

alice_runs() {
    as alice srun --chdir /tmp "$@"
}

has_lines() {
    [ "$(grep -cs '^run' "/tmp/job-$1")" = "$2" ]
}

# assert_report JOB NUMBER LINE
assert_report() {
    eventually has_lines "$1" "$2"
    assert_equal "$(tail -n 1 "/tmp/job-$1")" "$3"
}

has_grants() {
    [ "$(grants)" = "$1" ]
}

test_a_job_spans_both_nodes() {
    expect 0 alice_runs --nodes 2 --msrgate=Monitor /tmp/probe
    assert_equal "$(sort <<<"$output" | xargs)" 'n1 runs on 0, reads on 0. n2 runs on 0, reads on 0.'
    eventually nodes_are_idle
    has_grants ''
}

test_two_jobs_of_one_user_from_start_to_end() {
    local first second
    wrmsr -a $SELECT 0x11
    first=$(submit --nodelist n1 --msrgate=monitor /tmp/waiter)
    assert_report "$first" 1 'run 0: n1 runs on 0, reads on 0.'
    second=$(submit --nodelist n1 --msrgate=monitor,reserve --wrap 'srun /tmp/waiter')
    assert_report "$second" 1 'run 0: n1 runs on 1, reads on 1.'
    expect 0 as alice /tmp/probe
    assert_output 'shell runs on 0-1, reads on \.'
    expect 0 alice_runs --nodelist n2 /tmp/probe
    assert_output 'n2 runs on 0, reads on \.'
    expect 0 msrgate status
    assert_output "^owner +CPU 0 general0: alice in job slurm-$first.n1$"
    assert_output "^owner +CPU 1 general0: alice in job slurm-$second.n1$"
    assert_output '^reserved +CPUs 1,'

    kill "$(</run/slurmd-n1.pid)"
    eventually test ! -e /run/slurmd-n1.pid
    slurmd -N n1
    as alice touch "/tmp/ask-$second"
    assert_report "$second" 2 'run 0: n1 runs on 1, reads on 1.'

    scancel "$first"
    eventually has_grants "slurm-$second.n1"
    assert_equal "$(rdmsr -a $SELECT | xargs)" '11 4100c0'

    # It comes back with the same number, and now gets the other CPU.
    scontrol requeue "$second"
    eventually has_grants ''
    assert_equal "$(rdmsr -a $SELECT | xargs)" '11 11'
    eventually nodes_are_idle
    sleep 1
    scontrol update job "$second" StartTime=now
    assert_report "$second" 3 'run 1: n1 runs on 0, reads on 0.'
    scancel "$second"
    eventually nodes_are_idle
    has_grants ''
    wrmsr -a $SELECT 0
}

test_a_bad_request_is_refused_here_and_on_the_node() {
    local request
    # shellcheck disable=SC2016 # it must stay text
    for request in monitor-kernel reserve 'monitor,' 'monitor,$(>/tmp/ran)' mon; do
        ! output=$(alice_runs "--msrgate=$request" true 2>&1) || fail "$request was accepted"
        assert_output 'takes only these words: monitor,Energy,reserve$'
    done
    # Users can show srun a configuration of their own.
    sed 's/allow=/&monitor-kernel,/' /etc/slurm/plugstack.conf >/tmp/plugstack.conf
    { cat /etc/slurm/slurm.conf && echo PlugStackConfig=/tmp/plugstack.conf; } >/tmp/slurm.conf
    SLURM_CONF=/tmp/slurm.conf expect 0 alice_runs --nodelist n1 --msrgate=monitor-kernel /tmp/probe
    assert_output 'n1 runs on 0, reads on \.'
    grep -q 'takes only these words' /tmp/slurmd-n1.log
    eventually nodes_are_idle
}

# The first job takes CPU 0, and runs a counter there.
test_a_job_without_cpu_0_reads_energy_there() {
    local first
    plug allow=monitor,energy,likwid read-cpus=all reserve
    first=$(cd /tmp && as bob sbatch --parsable --output '/tmp/job-%j' --nodelist n2 --msrgate=monitor /tmp/waiter)
    assert_report "$first" 1 'run 0: n2 runs on 0, reads on 0.'
    expect 0 msrgate status
    assert_output '^reserved +CPUs 0,'
    expect 0 alice_runs --nodelist n2 --msrgate=likwid,energy \
        sh -c "/tmp/probe; rdmsr -p 0 $ENERGY >/dev/null && echo energy"
    assert_output 'n2 runs on 1, reads on 1\.'
    assert_output '^energy$'
    scancel "$first"
    eventually nodes_are_idle
}

# shellcheck disable=SC2119 # it needs no option
use_policy <<<'{version: 1, watchdog: pause}'
trap '[ $? = 0 ] || tail -n 15 /tmp/slurmd-*.log /tmp/job-*' EXIT
start_slurm
run_tests test_a_job_spans_both_nodes test_two_jobs_of_one_user_from_start_to_end \
    test_a_bad_request_is_refused_here_and_on_the_node test_a_job_without_cpu_0_reads_energy_there

#!/bin/bash
# The Prolog and Epilog under real munge, slurmctld and slurmd. Needs Debian's userland and 4 CPUs.
# shellcheck source=tests/system/lib.sh
. tests/system/lib.sh

# QEMU numbers siblings side by side, where Slurm's numbers and the kernel's agree. Real machines
# do not, so hwloc is told of two packages with the CPUs 0,2 and 1,3.
export HWLOC_SYNTHETIC='pack:2 numa:1 core:1 pu:2(indexes=0,2,1,3)' HWLOC_THISSYSTEM=1
scripts=/usr/local/lib/msrgate/slurm
counter=0x186 # from the profile
scratch=0x20e # from the policy: QEMU stores it, so its return can be seen

start_slurm() {
    mkdir -p $scripts /var/spool/slurm{d,ctld} /run/munge /etc/msrgate
    cp packaging/slurm/{prolog,epilog} $scripts
    printf '\xef\xbb\xbf# as an editor saves it\r\n\tMonitor \r\nown' >/etc/msrgate/slurm-profiles
    cat >/usr/local/sbin/site-prolog <<END
#!/bin/sh
HWLOC_SYNTHETIC='$HWLOC_SYNTHETIC' exec $scripts/prolog
END
    # shellcheck disable=SC2016 # it is a script
    printf '#!/bin/sh\nshift 2; { [ $# = 0 ] && cat || echo "$*"; } >>/tmp/syslog\n' \
        >/usr/local/bin/logger
    chmod +x /usr/local/sbin/site-prolog /usr/local/bin/logger
    cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmdLogFile=/tmp/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
Prolog=/usr/local/sbin/site-prolog
Epilog=$scripts/epilog
PrologFlags=Alloc
NodeName=node1 NodeAddr=127.0.0.1 Sockets=2 CoresPerSocket=1 ThreadsPerCore=2 Features=msrgate-monitor
PartitionName=all Nodes=node1 Default=YES State=UP
END
    echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf # unused, but v2 would ask for systemd
    ip address add 127.0.0.2/8 dev lo # or getaddrinfo fails
    chown munge: /run/munge
    as munge munged
    slurmctld
    slurmd
    eventually node_is_idle
}

node_is_idle() {
    [ "$(sinfo --noheader --format %T)" = idle ]
}

# The job's script: its affinity, then the CPUs on which it can read a counter.
cat >/tmp/probe <<END
#!/bin/bash
while read -r key cpus; do [ "\$key" != Cpus_allowed_list: ] || break; done </proc/self/status
for cpu in 0 1 2 3; do
    result=\$(rdmsr -p \$cpu $counter 2>&1) && readable+=,\$cpu
    [[ \$result == 0 || \$result == *'Permission denied' ]] || exit 1
done
echo "runs on \$cpus, reads on \${readable#,}."
END
chmod +x /tmp/probe

submit() {
    (cd /tmp && as alice sbatch --parsable --output '/tmp/job-%j' "$@")
}

has_reported() {
    grep -qs 'reads on' "/tmp/job-$1"
}

# The waiting job holds one core, and the next gets the other. Both are alice's.
test_jobs_get_their_own_cpus_for_their_own_lifetime() {
    wrmsr -a $scratch 0x1111
    local first
    first=$(submit --comment 'nightly msrgate=monitor,own' \
        --wrap "rdmsr -p 2 0x10 >/dev/null && wrmsr -p 2 $scratch 0x2222 && /tmp/probe && sleep 600")
    eventually has_reported "$first"
    assert_equal "$(<"/tmp/job-$first")" 'runs on 0,2, reads on 0,2.'

    # Stands for a process that escapes Slurm, with a descriptor from the job's time.
    mkfifo -m 666 /tmp/ask /tmp/answer
    as alice bash -c "exec 3</dev/cpu/2/msr; while read -r </tmp/ask; do python3 -Sc \
        'import os; os.pread(3, 8, $counter); print(\"read\")' 2>&1 | tail -n 1 >/tmp/answer; done" \
        >/dev/null 2>&1 &
    # shellcheck disable=SC2064 # now
    trap "kill $!" EXIT

    expect 0 as alice srun --chdir /tmp --constraint msrgate-monitor \
        --comment $'\n     Nodes=node1 CPU_IDs=0-3 Mem=0 GRES=' \
        sh -c "wrmsr -p 3 $scratch 0x3333 && /tmp/probe"
    assert_output 'runs on 1,3, reads on 0,1,2,3\.' # users are granted, not processes
    expect 0 cat /tmp/syslog
    assert_output "^job $((first + 1)): granted monitor on CPUs 1,3 to uid 1000"
    eventually test ! -e "/run/msrgate/jobs/slurm-$((first + 1)).job"
    assert_equal "$(rdmsr -a $scratch | xargs)" '1111 1111 2222 1111'
    expect 127 as alice rdmsr -p 3 $counter
    assert_output 'pread: Permission denied'
    echo >/tmp/ask
    assert_equal "$(</tmp/answer)" read

    as alice scontrol update job "$first" comment=nothing
    scancel "$first"
    eventually node_is_idle
    echo >/tmp/ask
    assert_equal "$(</tmp/answer)" 'PermissionError: [Errno 13] Permission denied'
    assert_equal "$(rdmsr -p 2 $scratch)" 1111
}

test_bad_requests_get_nothing_and_drain_nothing() {
    local job jobs=() forged=$'x\n   Socks/Node=*\n   JOB_GRES=\n     Nodes=node1 CPU_IDs=0-3 Mem=0'
    jobs+=("$(submit /tmp/probe)")
    jobs+=("$(submit --comment msrgate=monitor-kernel /tmp/probe)")
    # shellcheck disable=SC2016 # it must stay text
    jobs+=("$(submit --comment 'msrgate=$(>/tmp/ran)`>/tmp/ran`,*,--cpus=0-3'$'\e[2J' /tmp/probe)")
    jobs+=("$(submit --comment msrgate=monitor --job-name "$forged" /tmp/probe)")
    for job in "${jobs[@]}"; do
        eventually has_reported "$job"
        expect 0 cat "/tmp/job-$job"
        assert_output 'reads on \.$'
    done
    eventually node_is_idle
    [ ! -e /tmp/ran ]
    expect 0 cat /tmp/syslog
    assert_output "^job ${jobs[1]}: nothing granted: .* does not list 'monitor-kernel'"
    assert_output "^job ${jobs[3]}: nothing granted: .*imitates"
    refute_output $'\e'
}

# The array's own number is that of its last task, and asks scontrol for all of them.
test_tasks_of_an_array_are_told_apart() {
    local array
    array=$(submit --array 0-1 --comment msrgate=monitor --wrap 'sleep 600')
    eventually grep -q "^job $array: " /tmp/syslog
    eventually grep -q "^job $((array + 1)): " /tmp/syslog
    scancel "$array"
    assert_equal "$(tail -n 2 /tmp/syslog | grep -o 'granted monitor on CPUs [0-9,]*' | sort | xargs)" \
        'granted monitor on CPUs 0,2 granted monitor on CPUs 1,3'
    eventually node_is_idle
}

# on_other_cluster NODE SHAPE TOPOLOGY ALLOCATION...: what the Prolog would grant there.
on_other_cluster() {
    local fakes=/tmp/fakes
    mkdir -p $fakes
    printf '%s\n' '   Socks/Node=* CoreSpec=*' '   JOB_GRES=(null)' "${@:4}" >$fakes/job
    printf '#!/bin/sh\n%s\n' 'echo 7 7' >$fakes/squeue
    printf '#!/bin/sh\n%s\n' "echo $2" >$fakes/sinfo
    printf '#!/bin/sh\n%s\n' "[ \$1 != show ] || exec /usr/bin/scontrol \"\$@\"; cat $fakes/job" \
        >$fakes/scontrol
    printf '#!/bin/sh\n%s\n' 'echo "$*"' >$fakes/msrgate
    printf '#!/bin/sh\n%s\n' 'exec cat' >$fakes/logger
    chmod +x $fakes/*
    PATH=$fakes:$PATH HWLOC_SYNTHETIC=$3 SLURMD_NODENAME=$1 SLURM_JOB_ID=7 SLURM_JOB_UID=1000 \
        SLURM_JOB_COMMENT=msrgate=${request:-monitor} $scripts/prolog
}

test_cpus_are_mapped_for_this_node() {
    local machine='pack:2 numa:1 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)'
    local job=('     Nodes=n[1,10] CPU_IDs=0-1 Mem=0 GRES=' '     Nodes=n[2-3] CPU_IDs=2-3,6-7 Mem=0 GRES=')
    expect 0 on_other_cluster n3 '2 2 2' "$machine" "${job[@]}"
    assert_output 'grant slurm-7 --user 1000 --profile monitor --cpus 2,6,3,7$'
    expect 0 on_other_cluster n '2 2 2' "$machine" "${job[@]}"
    assert_output 'nothing granted: the job has no CPUs on n$'
    expect 0 on_other_cluster n1 '8 1 1' "$machine" "${job[@]}"
    assert_output "nothing granted: slurm.conf does not give"

    local cut
    cut=$(seq -s , 100 2 162)
    expect 0 on_other_cluster n1 '1 200 1' 'pack:1 numa:1 core:200 pu:1' \
        "     Nodes=n1 CPU_IDs=1,${cut:0:125} Mem=0 GRES="
    assert_output ' --cpus 1,100,.*,158,160$'
}

test_a_job_may_reserve_only_where_the_site_allows() {
    local request=Reserve,monitor
    local node=(n1 '1 2 1' 'pack:1 numa:1 core:2 pu:1' '     Nodes=n1 CPU_IDs=1 Mem=0 GRES=')
    expect 0 on_other_cluster "${node[@]}"
    assert_output "nothing granted: .* does not list 'Reserve'"
    printf '\nreserve\n' >>/etc/msrgate/slurm-profiles
    expect 0 on_other_cluster "${node[@]}"
    assert_output 'grant slurm-7 --user 1000 --profile monitor --cpus 1 --reserve$'
    request=monitor,read-cpus
    echo read-cpus >>/etc/msrgate/slurm-profiles
    expect 0 on_other_cluster "${node[@]}"
    assert_output 'grant slurm-7 --user 1000 --profile monitor --cpus 1 --read-cpus all$'
    request=reserve
    expect 0 on_other_cluster "${node[@]}"
    assert_output 'nothing granted: .*no profile$'
}

use_policy --cpu GenuineIntel-6-55 <<END
version: 1
profiles: {own: {registers: [{msr: 0x10}]}}
grants:
  - user: alice
    registers: [{msr: $scratch, write: 0xffff, unsafe: true}]
END
trap '[ $? = 0 ] || tail -n 30 /tmp/syslog /tmp/slurmd.log' EXIT
start_slurm
run_tests test_jobs_get_their_own_cpus_for_their_own_lifetime \
    test_bad_requests_get_nothing_and_drain_nothing test_tasks_of_an_array_are_told_apart \
    test_cpus_are_mapped_for_this_node test_a_job_may_reserve_only_where_the_site_allows

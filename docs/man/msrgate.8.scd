msrgate(8)

# NAME

msrgate - confined access to model-specific registers for ordinary users

# SYNOPSIS

*msrgate* _command_ [_option_...] [_operand_...]

*msrgate* [_command_] *--help*

*msrgate* *--version*

# DESCRIPTION

msrgate lets the users and groups that a policy names use /dev/cpu/_N_/msr with
the tools that they already have. BPF LSM programs in the kernel hold each
access to the policy's registers, bits and bounds, and refuse what they cannot
check. Root is unaffected. Nothing stays running, and while nothing is granted
most of the programs are detached.

The commands *access*, *cdi*, *check*, *diff*, *explain*, *doctor*, *import*, *run*, *stat*,
*selftest* and *release* need no privilege. The others need root.

# THE GATE

*load* [*--policy* _file_ | *--group* _group_ [*--profile* _names_] [*--keep-watchdog*]] [*--cpu* _id_]
	Load the msr module, prove the gate on the running kernel, publish the
	policy, and only then open the device nodes. Over a running gate this
	upgrades in place: temporary grants, lockouts and counter ownership stay.

	With *--group* no file is read. The group gets the profiles of *--profile*,
	by default monitor, and the NMI watchdog is paused unless *--keep-watchdog*
	is given.

*apply* [*--policy* _file_] [*--dry-run*] [*--json*]
	Replace the policy, whole or not at all. The new one binds descriptors that
	are open already. If it means the same as the one in force, nothing is
	disturbed. *--json* prints whether anything changed, and what. *--dry-run*
	only says what would change, and needs no privilege.

*unload* [*--force*]
	Remove the gate and restore the nodes. While a confined descriptor is open
	this fails and names its holder. With *--force* the gate closes instead: it
	stays in the kernel and refuses everything, until a later *unload* or
	*load*. Either way, temporary grants end and their registers are put back,
	reservations end, and a paused NMI watchdog resumes.

*status* [*--json*]
	Show the policy in force, the counts of allowed and refused accesses, the
	counters' owners, the NMI watchdog's state, the reserved CPUs, and how full
	each table is. Warn if the files differ from the policy in force. Make
	forbidden test accesses, to prove that the kernel runs the gate's hooks.
	Exits 1 if no gate is loaded, or if one of those accesses got through.

*metrics* [*-o*, *--output* _file_]
	Print the gate's state and counts in the text format of Prometheus, also when
	no gate is loaded. *--output* replaces the file in one step.

*doctor* [*--json*]
	Check the kernel, the gate, the nodes and the holders of CAP_SYS_RAWIO, and
	give a fix for each finding. Run by a user, also say why that user has no
	access. Exits 1 if any finding is a failure; warnings leave the status 0.

*hotplug* [_cpu_]
	Give a CPU that has come online, or every CPU, its permissions and its other
	name, and read its kept values again. After the msr module was reloaded,
	calibrate again. Renew reservations that were lost, and pause the NMI
	watchdog again if the policy asks for that. udev starts this.
	With no gate loaded it does nothing.

# POLICIES

*check* [*--policy* _file_ | _file_] [*--group* _group_ [*--profile* _names_]] [*--cpu* _id_]... [*--host* _name_]... [*--strict*] [*--json* | *--allowlist*]
	Validate a policy and print the rules that it grants; with *--allowlist*, in
	the format of msr-safe. Every fault is reported with its file and line. With
	several *--cpu* or *--host*, or with *--cpu all*, print one line for each.
	With *--group*, show what *load --group* grants.

	With *--strict* every warning is an error, and the exit status is 2. What
	*check* cannot find out for another machine or without root, such as whether
	an account exists there, stays a note.

*diff* [*--policy* _file_] [*--against* _file_] [*--cpu* _id_]... [*--host* _name_]... [*--json*]
	Say who gains and loses what under a policy, compared with the policy in force
	or with the files of *--against*. It compares meaning, and not text. Exits 0
	if nothing changes, 1 if something does, and 2 on any error.

*explain* [*--policy* _file_] [*--cpu* _id_] [*--host* _name_] [*--group* _group_ | *--user* _user_] [*--cgroup* _path_] [*--on* _cpu_] [*--json*] {read _msr_ | write _msr_ _value_}
	Say whether a policy allows one access, by which rule, or which bits stand
	in the way. Exits 0 if it is allowed and 1 if not.

	With none of *--group*, *--user*, *--cgroup*, *--policy*, *--cpu* and *--host*, the running
	gate answers for the caller. That takes in the grants of jobs, kept bits, a
	lockout, and who owns the counter. Nothing is accessed, counted or logged.

*access* [*--all*] [*--json*]
	List the grants in force that apply to the caller, those of jobs included.
	Profiles are summed up unless *--all* is given. Exits 1 if the caller may use
	no register now.

*import* [*--group* _group_] [*--cpu* _id_] [*--drop-dangerous*] [*-o*, *--output* _file_] {_file_ | _directory_}
	Turn msr-safe's allowlists into a policy that allows the group, by default
	msr, exactly what they do. Comments point out the hazards. With
	*--drop-dangerous* those are left out or narrowed, and each change is listed.
	Exits 1 if a faulty list of the directory was left out, and 2 if nothing was
	imported.

# TOOLS

*run* [*--merge*] [*--pretend* {rawio | root}] -- _command_...
	Run an unmodified tool that plain access cannot serve: one that writes from
	threads or under a debugger, or checks its own privileges. Each distinct
	refusal is explained once on standard error. So is a counter that perf
	takes, and one that the command leaves running. With *--merge*, protected bits
	are kept as they are instead of causing a refusal. Exits with the command's
	status.

	*--pretend* tells the command that it has CAP_SYS_RAWIO, or is root. It gives
	no privilege. Under *run*, msr-safe's /dev/cpu/msr_batch works.

*stat* [*-e*, *--events* _events_] [*--cpus* _list_] [*-I*, *--interval* _ms_] [*-o*, *--output* _file_] [*--json*] -- _command_...
	Count events on the CPUs while the command runs. Takes only idle counters,
	and puts them back. A count that perf has spoiled is reported as taken-over,
	and never printed. Exits with the command's status. *msrgate stat --help*
	lists the events. Instructions per cycle, GHz and watts stand beside the
	counts that they follow from. The events memory-read, memory-write and
	memory-traffic give bytes and GB/s for each package.

	*--interval* also prints the counts of every _ms_ milliseconds, from 10 up.
	With *--json* each interval is one line, and the totals are the last. The
	table goes to standard error and JSON to standard output, unless *--output*
	names a file.

# THE LOG AND MONITORS

*log* [*--user* _user_] [*--since* _time_] [*--follow* [*--journal*]] [*--json*] [*--suggest*]
	Show refusals, monitor events, counters that perf took, and under
	*audit: writes* allowed writes. Reading removes nothing. *--follow* goes
	on as events arrive, and *--journal* sends them to the journal with
	structured fields. *--suggest* prints the narrowest policy that would have
	allowed the refusals.

	*--since* leaves out earlier events. The time is spelt as for
	*journalctl*(1): "2026-03-01 14:30", today, -1h, "2 days ago", @1772375400.

*monitor* {list [*--json*] | enable _name_ | disable _name_ | wait _name_ [*--json* | -- _command_...]}
	List the policy's monitors with their counts, switch one, or sleep until one
	next fires. The command gets the event in variables such as MSRGATE_USER,
	MSRGATE_MSR and MSRGATE_VALUE.

*unlock* _user_
	End the lockout that a monitor put on a user.

# SHARED MACHINES

*grant* _id_ [*--user* _user_] [*--cgroup* _path_] *--profile* _names_ [*--cpus* _list_] [*--read-cpus* _list_] [*--reserve*]
	Give a user profiles until *revoke*, and save the registers that they can
	write. A register that several CPUs share is writable only
	if all CPUs that share it are granted.

	With *--cgroup*, the grant holds only in that control group or below it, and
	*--user* may be left out. The processes there own their counters as one job.
	On the CPUs of *--read-cpus*, which may be *all*, the job may also read its
	registers, except those of the programmable counters.

	With *--reserve*, perf's hardware events count nothing on those CPUs until
	*revoke*. If that cannot be arranged, the command says why, grants nothing
	and exits 1.

*revoke* _id_
	End a grant at once, on open descriptors too. Free its counters and restore
	its registers.

*cdi* [*-o*, *--output* _file_]
	Print a Container Device Interface file. With it in /etc/cdi, the
	option *--device msrgate/msr=all* gives a container the nodes, and msrgate itself. It
	grants nothing.

*selftest* [*--json*]
	As a granted user, count a loop of known length on each kind of CPU, read
	energy if that is granted, try harmless accesses that must be refused, and
	put everything back. A step that could set off a lockout or a signal is left
	out. Exits 1 if a step failed, and 3 if the test is incomplete.

*release* [*--on* _cpus_] [*--counter* _name_]
	Free counters that a tool has left enabled. For a user, stop and free their
	own, by default on every CPU that is granted. For root, end anybody's claim
	on the CPUs of *--on*, which root must give; no register is written.

*save* _file_
	Write every register that the policy in force lets anyone write, on every
	online CPU, to a regular file.

*restore* _file_
	Put back the writable bits that have changed since *save*. A file that is
	truncated or from another CPU model is refused before any write.

# COMMON OPTIONS

*--policy* _file_
	The policy; by default /etc/msrgate/policy.yaml. *load* and *apply* take
	only a file that root owns and nobody else can write.

*--cpu* _id_
	A model to assume in place of CPUID: vendor, decimal family and hexadecimal
	model, as in GenuineIntel-6-55. Later commands keep the one that *load* was
	given.

*--host* _name_
	A host name to assume for the policy's *when*, in place of this machine's.

*--json*
	Print JSON. Later releases may add fields.

# EXIT STATUS

*0*
	Done, or allowed.

*1*
	Failed, or refused.

*2*
	Bad usage, or a bad policy.

*3*
	*selftest* is incomplete.

# ERRORS THAT TOOLS SEE

*EACCES*
	The policy refuses the access, or the user is locked out. *msrgate log* says
	why.

*EOPNOTSUPP*
	This way of access cannot be checked. Try *msrgate run*.

*EBUSY*
	Another user, perf or the NMI watchdog is using the counter.

*EFAULT*, *EAGAIN*
	The value of a masked write was out of reach just then: its page was not in
	memory, or the kernel had the process's mappings locked. *msrgate run* serves
	such writes.

*ENFILE*
	The gate's table of descriptors or of users is full, or the user has their
	share of it.

*EIO*, *EINVAL*, *ENXIO*, *EPERM*
	The driver's own: the CPU faulted; the size is wrong; the CPU is offline;
	lockdown or msr.allow_writes=off forbids writing.

# UNITS

*msrgate.service*
	Loads the policy at boot, before logins and jobs. Reloading it applies the
	policy, restarting it keeps the grants of jobs, and stopping it unloads with
	*--force*.

*msrgate-kept.service*
	Stands in after a restart that failed, so that stopping msrgate.service still
	closes the gate.

*msrgate-metrics.timer*
	Writes the metrics for node_exporter every minute. Not enabled by default.

*msrgate-journal.service*
	Sends the log to the journal. Not enabled by default.

*msrgate-hotplug@.service*
	Started by udev for a CPU that comes online.

# FILES

/etc/msrgate/policy.yaml, /etc/msrgate/policy.d/\*.yaml
	The policy; see *msrgate-policy*(5).

/etc/msrgate/quiet-writes
	If this exists, udev changes msr.allow_writes from default to on, which ends
	the kernel's warning about writes. It never changes off.

/run/msrgate, /dev/msrgate
	The running gate, and a second mount of its pins. Removing the pins by hand leaves open descriptors
	unconfined; use *unload*.

/run/msrgate.watchdog-paused
	Exists while msrgate has the NMI watchdog turned off.

/dev/cpu/_N_/msr_safe
	Another name for the stock node, unless msr-safe is loaded.

/dev/cpu/msr_allowlist, /dev/cpu/msr_whitelist, /dev/cpu/msr_safe_version
	For the clients of msr-safe, unless that is loaded. The list shows what some
	grant allows, and cannot be written.

# EXAMPLES

Let an existing group, perf, count events, and try it as a member:

```
# msrgate load --group perf
$ msrgate selftest
$ msrgate stat -- sleep 1
```

Change the policy:

```
# msrgate diff
# msrgate apply
```

# SEE ALSO

*msrgate-policy*(5), *msr*(4), *rdmsr*(1), *wrmsr*(1)

msrgate-policy(5)

# NAME

msrgate-policy - who may use which model-specific registers

# SYNOPSIS

_/etc/msrgate/policy.yaml_

_/etc/msrgate/policy.d/\*.yaml_

# DESCRIPTION

The policy is a YAML map that *msrgate load* and *msrgate apply* put into force,
and that *msrgate check* validates. Nothing is granted unless it is listed. An
access is allowed if one rule allows all of it; the masks of different rules are
never combined.

The files in _policy.d_ beside _policy.yaml_ are read after it, in the order of
their names, and add to it. They have the same keys, and need no *version*.

To be enforced, the policy, its drop-ins and its allowlists must be regular files. Root must
own them and every directory and symbolic link on the way, and nobody else may
be able to write them. Sticky directories are accepted, but not as _policy.d_.

*version*
	*1*. Required.

*grants*
	A list of grants.

*profiles*
	The site's own profiles: a map from a name to *profiles*, *registers* and
	*when*, which mean what they do in a grant. They may nest 8 deep.

*monitors*
	A list of monitors.

*audit*
	*writes* logs allowed writes too. The default is *refusals*.

*drop-ins*
	Whether _policy.d_ is read. The default is *true* for a file that is named
	_policy.yaml_, and *false* for any other.

*exempt*
	A list of users whose processes stay unconfined if they hold CAP_SYS_RAWIO.

*watchdog*
	*pause* turns the NMI watchdog off while any grant, a temporary one too, can
	program counters or reserves CPUs, and turns it on again afterwards. *keep*,
	the default, leaves it alone.

# GRANTS

*group*, *user*
	A name or a number. One of the two is required, unless the grant has a
	*cgroup* or a *service*.

*cgroup*
	A path from the root of the version 2 hierarchy, of at most 254 bytes. The
	grant holds only for descriptors that were opened in that control group or
	below it. Without *group* or *user*, it is for whoever is there.

*service*
	In place of *cgroup*: a system service that runs in the default slice, such
	as *meter.service*, whatever its uid.

*optional*
	*true* makes a user or group that does not resolve a warning. The next
	*msrgate apply* looks for it again.

*when*
	A map of *cpu*, *host* or both, each a glob or a list of globs, as in
	*{cpu: "AuthenticAMD-25-\*", host: "gpu\*"}*. The grant holds only on a
	machine that matches every key.

*cpus*
	CPUs, as in *0-3,8*. The default is *all*.

*profiles*
	A list of named sets of rules that follow the CPU model, such as *monitor*,
	*monitor-kernel*, *energy* and *power*, or the site's own.

*registers*
	A list of rules.

*allowlist*
	The path of an msr-safe allowlist, relative to the policy's directory. It
	holds pairs of a register and a write mask, and comments after *#*. A zero
	mask is read-only; any other is *write* with *others: keep*.

*reserve*
	*true* keeps perf's hardware events off the grant's CPUs. The NMI watchdog
	must be paused or off. If a CPU cannot be reserved, the policy in force
	stays.

*unsafe*
	*true* accepts dangerous entries in the allowlist. It does not cover
	*registers*.

# RULES

*msr*
	A register's number or name. Required. Listing it makes it readable.

*write*
	The bits that a write may choose. Without this key the register is
	read-only.

*others*
	What the other bits of a write must be: *zero* (the default), or *keep* for
	what they were on that CPU when the policy was applied.

*set*
	Bits within *write* that every write must set.

*bounds*
	A list of at most 8 maps of *bits* (*7*, *0-14* or *14:0*) and *min*, *max*
	or both. A limit is the field's own value, or a quantity in *W*, *mW*, *kW*,
	*kHz*, *MHz* or *GHz*, which is rounded inward. Both ends are allowed.

*unsafe*
	*true* accepts a dangerous register or bit, which is otherwise an error. It
	also ends the warning for a rule that reads energy, or that writes bits which
	no built-in profile writes on this CPU.

# MONITORS

There may be 24. Each counts the matching accesses of each user, and acts in the
kernel.

*name*
	A letter, then letters, digits, hyphens and underscores; 64 at most.
	Required.

*match*
	A map of any of *op* (*read* or *write*), *verdict* (*allowed* or
	*refused*), *msr*, *value*, *cpu* and *user*. A key that is left out matches
	everything, and *value* matches no read. Each takes a plain value, or
	*{value: V, mask: M}* to compare only some bits.

*threshold*
	The number of matches at which the monitor fires. The default is 1.

*within*
	The window in which they must fall, in *us*, *ms*, *s*, *min* or *h*.

*after*
	The name of another monitor, which must have fired for that user first.

*action*
	*log* (the default), *signal* to signal the process, or *lockout* to refuse
	the user everything until *msrgate unlock*.

*signal*
	A signal's name or number, for *action: signal*. The default is *TERM*.

*enabled*
	*false* leaves the monitor off until *msrgate monitor enable*.

# SYNTAX

Numbers are decimal, or hexadecimal after *0x*. A leading zero is an error, and
so is a number too wide for its field. Keys, keywords and register names may be
in any letter case. Unknown and duplicate keys, anchors, aliases, tags and a
second document are errors. Indent with spaces or with tabs, but not some lines
with each.

A policy and its 1,024 drop-ins at most may together take 64 MiB, and hold 2,048
grants, 1,024 profiles and 524,288 rules. An allowlist may take 1 MiB.

# EXAMPLE

```
version: 1
grants:
  - group: perf
    profiles: [monitor, energy]
  - group: power
    cpus: 0-15
    registers:
      - msr: MSR_PKG_POWER_LIMIT
        write: 0x7fff
        others: keep
        bounds:
          - {bits: 0-14, min: 62.5W, max: 150W}
monitors:
  - name: probing
    match: {verdict: refused}
    threshold: 100
    within: 10s
    action: lockout
```

# SEE ALSO

*msrgate*(8), *msr*(4)

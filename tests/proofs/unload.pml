/* `unload` against opens.
 *
 * A descriptor that outlives the gate reaches every register. Two threads of one granted user
 * open and close the device for ever, with or without CAP_SYS_RAWIO of their own, while root
 * tries to unload until it succeeds. The nodes' permissions are left out: they may be 0666. */

#define SLOTS 2
#define NOWHERE SLOTS

bit closing;      /* state.closing */
bit slots[SLOTS]; /* the table of confined descriptors */
byte holds;  /* in the user's record */

/* Which programs are attached. One that has begun to run finishes after it is detached. */
bit record_open = 1, record_close = 1, grant_open = 1, checks = 1;

/* For the assertion alone: descriptors that are open thanks to the gate, or with its consent. */
byte admitted;

proctype opener()
{
    bool capable, seen, refused;
    byte slot = NOWHERE;

end:
    do
    ::  if :: capable = true :: capable = false fi;

        /* do_dentry_open calls security_file_open, and so record_open. */
        seen = record_open;
        if
        :: seen ->
            holds++;
end_full:   if /* a compare-and-swap on any free slot */
            :: atomic { !slots[0] -> slots[0] = 1; slot = 0 }
            :: atomic { !slots[1] -> slots[1] = 1; slot = 1 }
            fi;
            refused = closing
        :: else
        fi;

        /* msr_open asks capable(CAP_SYS_RAWIO), and so is_granted_open, which may be skipped. */
        if
        :: !refused && !capable ->
            refused = !grant_open;
            refused = refused || closing;
            refused = refused || !holds
        :: !refused && !capable -> refused = true
        :: else
        fi;

        /* A holder of the capability who comes after record_open has gone owes the gate nothing. */
        if
        :: !refused && (seen || !capable) -> admitted++; admitted--
        :: else
        fi;

        /* The last fput, or the failed open, calls security_file_free, and so record_close. */
        if
        :: slot != NOWHERE && record_close -> holds--; slots[slot] = 0
        :: else
        fi;
        d_step { slot = NOWHERE; capable = false; seen = false; refused = false }
    od
}

/* gate_count_records reads one slot after another. */
inline count_descriptors()
{
    count = slots[0];
    count = count + slots[1]
}

/* gate_stop_if_unused and gate_retire, in loader/gate/lifecycle.c. */
proctype unload()
{
    byte count;

    do
    ::  count_descriptors();
        if
        :: !count ->
            closing = 1;
            count_descriptors();
            if
            :: count -> closing = 0
            :: else -> break
            fi
        :: else
        fi
    od;

    /* Once the pins are gone, the kernel detaches the programs in any order. */
end:
    do
    :: record_open = 0
    :: record_close = 0
    :: grant_open = 0
    :: checks = 0
    od
}

init {
    atomic { run opener(); run opener(); run unload() }
    assert(checks || !admitted)
}

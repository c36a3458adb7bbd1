/* The idle gate: loader/gate/idle.c against opens, and against a process that starts a thread.
 *
 * Root's commands let the gate rest and wake it, in any order, and each can be killed at any step.
 * The opener holds CAP_SYS_RAWIO, so that only record_open can keep them out. */

#define AWAKE 0
#define DOZING 1
#define ASLEEP 2

byte rest;
bit recorded; /* the opener's slot in the table of descriptors */
bit open;

/* A link is pinned or not. The kernel detaches one that is not, whenever it likes. */
#define CHECKS 0
#define NOTE_CLONE 1
#define HOOKS 2
bit pinned[HOOKS] = 1, attached[HOOKS] = 1;

bit trusted;  /* the process's record says that its memory is private */
bit threaded; /* the truth */
bit in_hook;  /* record_exec is running */

proctype kernel()
{
end:
    do
    :: d_step { !pinned[CHECKS] -> attached[CHECKS] = 0 }
    :: d_step { !pinned[NOTE_CLONE] -> attached[NOTE_CLONE] = 0 }
    od
}

proctype opener()
{
end:
    do
    ::  rest == AWAKE;
        recorded = 1;
        if
        :: rest == AWAKE -> open = 1; open = 0
        :: else
        fi;
        recorded = 0
    od
}

/* record_exec may be attached or not: the model lets it run at any time. */
proctype process()
{
end:
    do
    ::  atomic { threaded = 0; trusted = 0; in_hook = 1 };
        if
        :: rest != ASLEEP -> trusted = 1
        :: true
        fi;
        in_hook = 0;
        atomic { trusted = trusted && !attached[NOTE_CLONE]; threaded = 1 }
    od
}

#define MAY_DIE if :: goto next_command :: true fi

proctype commands()
{
    byte hook;

next_command:
    hook = 0;
    if
    ::  skip; /* gate_rest */
        if
        :: rest != ASLEEP ->
            rest = DOZING;
            MAY_DIE;
            if
            :: recorded -> rest = AWAKE; goto next_command
            :: else -> rest = ASLEEP
            fi
        :: else
        fi;
        do
        :: hook < HOOKS -> MAY_DIE; pinned[hook] = 0; hook++
        :: else -> break
        od
    ::  skip; /* gate_wake_for */
        if
        :: rest == ASLEEP ->
            do
            :: hook < HOOKS ->
                MAY_DIE;
                if
                :: !pinned[hook] -> atomic { !attached[hook] -> attached[hook] = 1; pinned[hook] = 1 }
                :: else
                fi;
                hook++
            :: else -> break
            od;
            !in_hook; /* wait_for_running_hooks */
            MAY_DIE;
            trusted = 0; /* gate_forget_processes */
            MAY_DIE
        :: else
        fi;
        rest = AWAKE
    fi;
    goto next_command
}

init {
    atomic { run kernel(); run opener(); run process(); run commands() }
    if
    :: assert(attached[CHECKS] || !open)
    :: assert(!(open && trusted && threaded))
    fi
}

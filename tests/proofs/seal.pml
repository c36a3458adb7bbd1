/* The seal against an attach, with the vfork loan.
 *
 * The driver copies a value from user memory after the hook has checked it. So from the moment
 * that seal_mm says yes until that copy, nobody else may be able to write the address space.
 *
 * The parent execs, clones, asks to be traced and makes checked writes, in any order. Each child
 * shares its memory, through vfork or plain CLONE_VM, and may start io_uring, ask to be traced,
 * open /proc/self/mem, clone, exec, be killed inside exec, or exit. An outsider without
 * CAP_SYS_PTRACE attaches to any of them, with ptrace or through mm_access.
 *
 * `prove` sets CHILDREN, up to 2, and OUTSIDERS. */

#define PARENT 0
#define TASKS 3
#define NOBODY TASKS

/* Address spaces. The parent makes the first two; no record is about a child's own. */
#define NO_MM 0
#define FIRST_MM 1
#define LAST_MM 2
#define OTHER_MM 3

#define SHARED 1
#define LENT 2
#define SEALED 4

/* The kernel's state. */
byte mm[TASKS];
byte owner[OTHER_MM + 1] = NOBODY; /* mm->owner */
bit traced[TASKS], io_uring[TASKS], vfork_done[TASKS];
bit task_lock[TASKS], cred_guard_mutex[TASKS], exec_update_lock[TASKS];
byte born = 1;

/* The gate's record for the parent. */
byte ctx_id, marks;

/* For the assertion alone. */
bit in_user_mode[TASKS];  /* the task may still run instructions of its own */
bit exposed[LAST_MM + 2]; /* a descriptor, a reference or pending I/O can write it, for ever */

#define CHILD_WRITES(task) (mm[task] == mm[PARENT] && (in_user_mode[task] || traced[task]))
#define PRIVATE (!exposed[mm[PARENT]] && !traced[PARENT] && !CHILD_WRITES(1) && !CHILD_WRITES(2))

inline lock(which) { atomic { !which -> which = 1 } }

/* Sets `found`. Its two loads are two steps. */
inline privacy_of(space)
{
    if
    :: owner[space] == PARENT -> found = ctx_id == space
    :: else -> found = false
    fi
}

/* copy_process calls security_task_alloc, and so note_clone, before the child exists. It can
 * still fail after that. */
inline clone(vfork)
{
    privacy_of(mm[self]);
    if
    :: found ->
        loan = vfork && owner[mm[self]] == self && !(marks & LENT);
        atomic { marks = marks | (loan -> LENT : SHARED); loan = false; found = false }
    :: else
    fi;
    if
    :: atomic {
            born <= CHILDREN ->
            new = born; born++;
            mm[new] = mm[self]; in_user_mode[new] = 1;
            if :: traced[new] = traced[self] :: skip fi; /* ptrace_init_task */
            run child(new)
        }
end_wait:
        atomic { !vfork || vfork_done[new] -> new = 0 } /* wait_for_vfork_done */
    :: skip
    fi
}

inline end_loan()
{
    if
    :: owner[mm[self]] != self -> privacy_of(mm[self])
    :: else
    fi;
    if
    :: found && !io_uring[self] && !traced[self] ->
        seen = marks;
        if
        :: (seen & ~SEALED) == LENT ->
            privacy_of(mm[self]); /* the second look */
            if
            :: found -> marks = marks & ~LENT
            :: else
            fi
        :: else
        fi
    :: else
    fi;
    atomic { found = false; seen = 0; io_uring[self] = 0 }
}

/* exec_mmap, after it has woken a vfork parent. */
inline replace_mm(space)
{
    lock(exec_update_lock[self]);
    atomic { !task_lock[self] -> mm[self] = space }
}

/* setup_new_exec */
inline finish_exec()
{
    atomic { exec_update_lock[self] = 0; cred_guard_mutex[self] = 0 }
}

proctype child(byte self)
{
    bool found, loan;
    byte seen, new;

    if
    :: in_user_mode[self] = 0
    :: atomic { io_uring[self] = 1; exposed[mm[self]] = 1; in_user_mode[self] = 0 }
    :: atomic { traced[self] = 1; in_user_mode[self] = 0 } /* ptrace_traceme has no hook here */
    ::  /* note_proc_mem_open. mem_open makes no ptrace check for the caller's own memory. */
        privacy_of(mm[self]);
        if
        :: found -> marks = marks | SHARED
        :: else
        fi;
        atomic { exposed[mm[self]] = 1; found = false; in_user_mode[self] = 0 }
    :: born <= CHILDREN -> clone(true); in_user_mode[self] = 0
    fi;

    if
    ::  lock(cred_guard_mutex[self]); /* prepare_bprm_creds */
        end_loan();                   /* begin_new_exec, in bprm_creds_from_file */
        vfork_done[self] = 1;         /* exec_mmap, in mm_release */
        if
        :: replace_mm(OTHER_MM); finish_exec(); goto done
        :: cred_guard_mutex[self] = 0 /* killed while it waits for exec_update_lock */
        fi
    :: vfork_done[self] = 1 /* exit_mm, in mm_release */
    fi;
    atomic { !task_lock[self] -> mm[self] = NO_MM } /* exit_mm */
done:
}

proctype parent()
{
    byte self = PARENT, new;
    bool found, loan;

end:
    do
    :: born <= CHILDREN -> clone(true)
    :: born <= CHILDREN -> clone(false)
    :: traced[self] = 1 /* ptrace_traceme */
    :: traced[self] = 0 /* the tracer detaches */
    :: mm[self] < LAST_MM ->
        lock(cred_guard_mutex[self]);
        replace_mm(LAST_MM);
        /* mm_update_next_owner. A child may inherit it, but has no record that is about it. */
        owner[FIRST_MM] = NOBODY;
        marks = 0; /* record_exec, in security_bprm_committed_creds */
        ctx_id = LAST_MM;
        finish_exec()
    :: ctx_id == mm[self] && !traced[self] -> /* seal_mm */
        atomic { marks = (marks == 0 -> SEALED : marks) }
        if
        :: marks == SEALED -> assert(PRIVATE) /* at any later moment, msr_write copies the value */
        :: else
        fi
    od
}

/* Sets `refused`. __ptrace_may_access calls it with the target's task_lock held. */
inline check_attach()
{
    lock(task_lock[target]);
    if
    :: mm[target] == NO_MM -> refused = true
    :: else ->
        privacy_of(mm[target]);
        if
        :: found ->
            refused = (marks & SEALED) != 0;
            if
            :: !refused -> atomic { refused = (marks & SEALED) != 0; marks = marks | SHARED }
            :: else
            fi
        :: else
        fi
    fi;
    atomic { task_lock[target] = 0; found = false }
}

proctype outsider()
{
    byte target, space;
    bool found, refused;

    atomic {
        if
        :: target = PARENT
        :: born > 1 -> target = 1
        :: born > 2 -> target = 2
        fi
    }
    if
    ::  /* ptrace_attach */
        lock(cred_guard_mutex[target]);
        check_attach();
        atomic {
            traced[target] = traced[target] || !refused;
            cred_guard_mutex[target] = 0; target = 0; refused = false
        }
    ::  /* mm_access, for process_vm_writev and /proc/PID/mem. It takes the memory first. */
        lock(exec_update_lock[target]);
        atomic { !task_lock[target] -> space = mm[target] }
        check_attach();
        atomic {
            exposed[space] = exposed[space] || !refused;
            exec_update_lock[target] = 0; target = 0; refused = false; space = 0
        }
    fi
}

init {
    byte outsiders;

    atomic {
        mm[PARENT] = FIRST_MM; ctx_id = FIRST_MM;
        owner[FIRST_MM] = PARENT; owner[LAST_MM] = PARENT;
        run parent();
        do
        :: outsiders < OUTSIDERS -> run outsider(); outsiders++
        :: else -> break
        od
    }
}

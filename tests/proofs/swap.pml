/* A policy swap against accesses.
 *
 * Two threads share one descriptor, and so its cache of rulesets, while root publishes two
 * policies in a row. The second reuses the bank of monitors of the policy before the first.
 * Each policy has two rulesets that allow the access, and grants the first, the second or neither
 * to the descriptor's opener. So a number cached under one policy may be wrong under the next.
 * The same holds for the opener's job, which stands here as the generation that it was found under. */

#define GENERATIONS 3
#define NONE 0 /* otherwise a ruleset is 1 or 2, so that a set of them is a bit mask */

typedef policy_map {
    bit filled;
    byte bound; /* the ruleset that applies to the opener, or NONE */
}

policy_map maps[GENERATIONS + 1]; /* by generation, from 1 */
byte in_force = 1;                /* the one slot of the outer map */

/* The copy of the header in the gate's state: its generation, and whose header it really is. */
byte header_generation = 1, header = 1;

/* Each unit holds the generation that it was written for. Copying a bank is not atomic. */
byte units[4];
#define UNIT(generation, index) units[(generation) % 2 * 2 + (index)]

/* These two are one word in the descriptor's record. */
byte cached_generation, cached_rulesets;
byte stored_job; /* another word */

bit reading[2]; /* the thread is inside rcu_read_lock */
bit awaited[2]; /* synchronize_rcu is waiting for it */

/* For the assertions alone: the last policy whose `apply` has returned. */
byte applied = 1;

inline fill_policy_map(generation)
{
    atomic {
        if
        :: maps[generation].bound = NONE
        :: maps[generation].bound = 1
        :: maps[generation].bound = 2
        fi;
        maps[generation].filled = 1
    }
}

inline write_bank(generation)
{
    UNIT(generation, 0) = generation;
    UNIT(generation, 1) = generation
}

/* The kernel's map_update_elem calls this, through maybe_wait_bpf_programs, after it has changed
 * a map of maps. No signal cuts it short. */
inline synchronize_rcu()
{
    atomic { awaited[0] = reading[0]; awaited[1] = reading[1] }
    !awaited[0] && !awaited[1]
}

/* swap_policy, in loader/gate/publish.c. The loader's lock keeps other loaders out. */
proctype loader()
{
    byte next;

    for (next : 2 .. GENERATIONS) {
        fill_policy_map(next);
        write_bank(next);
        header_generation = 0;
        in_force = next;
        synchronize_rcu();
        if
        :: header = next; header_generation = next
        :: true /* the loader is killed, and the copy stays void */
        fi;
        applied = next
    }
}

inline run_monitors(generation)
{
    assert(UNIT(generation, 0) == generation);
    assert(UNIT(generation, 1) == generation)
}

inline look_up_policy()
{
    atomic {
        policy = in_force;
        assert(maps[policy].filled);
        assert(policy >= oldest)
    }
}

/* One hook. The trampoline's __bpf_prog_enter takes rcu_read_lock around all of it. */
proctype thread(bit self)
{
    byte oldest, policy, ruleset, rulesets, generation;

end:
    do
    ::  atomic { reading[self] = 1; oldest = applied }

        /* try_cached_rule */
        look_up_policy();
        atomic { generation = cached_generation; rulesets = cached_rulesets }
        if
        :: generation == header_generation && rulesets ->
            assert(header == policy); /* it finds the rule by this header */
            ruleset = (rulesets & 1 -> 1 : 2);
            assert(header == policy); /* and the monitors */
            assert(stored_job == policy)
        :: else
        fi;

        /* try_all_grants, also when check_access has not accepted the cached rule */
        if
        :: ruleset != NONE
        :: true ->
            look_up_policy();
            if /* settle_job */
            :: cached_generation == policy -> assert(stored_job == policy)
            :: else ->
                if
                :: header_generation == policy ->
                    stored_job = policy;
                    atomic { cached_generation = policy; cached_rulesets = 0 }
                :: else
                fi
            fi;
            ruleset = maps[policy].bound;
            atomic { generation = cached_generation; rulesets = cached_rulesets }
            if
            :: ruleset != NONE && generation == policy -> /* cache_with */
                atomic { cached_generation = policy; cached_rulesets = rulesets | ruleset }
            :: else
            fi
        fi;

        /* The cache has changed nothing: the answer is that of this one policy. */
        assert(ruleset == maps[policy].bound);

        /* The monitors are those of one policy, whole. refuse looks it up again. */
        if
        :: ruleset == NONE -> policy = in_force
        :: else
        fi;
        run_monitors(policy);

        d_step {
            reading[self] = 0; awaited[self] = 0;
            oldest = 0; policy = 0; ruleset = NONE; rulesets = 0; generation = 0
        }
    od
}

init {
    atomic {
        fill_policy_map(1);
        write_bank(1);
        run loader(); run thread(0); run thread(1)
    }
}

#include "playback/pairing.h"

#include "base/log.h"

typedef bool (*likeness)(const struct process_facts *a, const struct process_facts *b);

static bool are_namesakes(const struct process_facts *a, const struct process_facts *b)
{
    return strcmp(a->comm, b->comm) == 0;
}

static bool are_targets(const struct process_facts *a, const struct process_facts *b)
{
    return a->is_named_target && b->is_named_target;
}

static bool are_namesake_targets(const struct process_facts *a, const struct process_facts *b)
{
    return are_targets(a, b) && are_namesakes(a, b);
}

static void lend(struct played_process *process, struct player *earlier, likeness are_alike)
{
    VEC_EACH (each, &earlier->processes) {
        struct played_process *lender = *each;
        if (!lender->baseline || !are_alike(&lender->facts, &process->facts))
            continue;
        VEC_EACH (row, &lender->baseline->sites.rows)
            row->table = &lender->table->sites;
        process->baseline = lender->baseline;
        lender->baseline = NULL;
        return;
    }
}

void pairing_lend_baselines(struct player *later, struct reel *earlier)
{
    const likeness rounds[] = {are_namesake_targets, are_targets, are_namesakes};
    for (size_t i = 0; i < COUNT_OF(rounds); i++)
        VEC_EACH (process, &later->processes)
            if ((*process)->is_selected && !(*process)->baseline)
                lend(*process, &earlier->player, rounds[i]);
    VEC_EACH (process, &earlier->player.processes)
        if ((*process)->baseline)
            log_say("process %d (%s) is only in %s, and is left out", (*process)->facts.pid,
                    (*process)->facts.comm, earlier->path);
}

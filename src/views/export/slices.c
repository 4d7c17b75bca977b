#include "views/export/slices.h"

static void end_from(struct slices *slices, uint64_t call_depth, struct slice_changes *changes)
{
    for (; slices->open.count && vec_last(&slices->open)->call_depth >= call_depth;
         slices->open.count--)
        changes->ended++;
}

/*
 * Makes the function the innermost slice. A different one at that depth was left by a jump, as in
 * a tail call or a PLT stub. None is there if the trace began after the function was called.
 */
static int be_in(struct slices *slices, struct inventory *inventory, uint32_t location,
                 uint32_t call_depth, struct slice_changes *changes)
{
    const struct listed_function *function;

    end_from(slices, (uint64_t)call_depth + 1, changes);
    if (location == MOMENT_NOWHERE)
        return 0;
    TRY(inventory_function(inventory, location, &function));
    if (slices->open.count && vec_last(&slices->open)->call_depth == call_depth &&
        vec_last(&slices->open)->function == function)
        return 0;

    end_from(slices, call_depth, changes);
    if (slices->open.count == SLICES_MAX_DEPTH) {
        slices->was_too_deep = true;
        return 0;
    }
    changes->begun++;
    return vec_push(&slices->open, (struct open_slice){function, call_depth});
}

int slices_follow(struct slices *slices, struct inventory *inventory, const struct moment *branch,
                  struct slice_changes *changes)
{
    uint32_t depth = branch->call_depth;

    *changes = (struct slice_changes){0};
    if (branch->enters_call)
        TRY(be_in(slices, inventory, branch->from, depth - 1, changes));
    return be_in(slices, inventory, branch->to, depth, changes);
}

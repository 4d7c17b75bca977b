#include "session/hindsight.h"

#include "session/session_state.h"

int session_process_name(struct session *session, int32_t pid, const char **name)
{
    struct machine *machine = &session->machine;
    struct thread_state thread;
    uint64_t until;

    TRY(machine_thread_at(machine, pid, pid, machine_now(machine), &thread, &until));
    *name = thread.label->comm;
    return 0;
}

const struct range_list *session_chosen_times(const struct session *session)
{
    return session->options.selection.times ? selection_times(session->selection) : NULL;
}

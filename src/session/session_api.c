#include "session/session_api.h"

#include "base/sized.h"
#include "format/header_api.h"
#include "format/header_records.h"
#include "session/session_state.h"

#include <inttypes.h>

int session_check_flags(uint64_t flags, uint64_t known)
{
    return flags & ~known ? failure(EINVAL, "unknown flags %#" PRIx64, flags & ~known) : 0;
}

int session_check_unstarted(const struct perk_session *handle)
{
    return handle->session->has_run ? failure(EINVAL, "the session has already been run") : 0;
}

int session_tell(struct perk_session *handle, struct record_listener *listener,
                 const struct record *record, uint64_t time)
{
    struct perk_record told = {.time = time};

    if (record) {
        if (is_header_record(record))
            return 0;
        TRY(record_export(record, &listener->aligned_record, &told.header));
        told.payload_size = record_trace_size(record);
        told.payload = record->type == RECORD_AUXTRACE ? (const char *)record + record->size : NULL;
    }
    return session_heed(handle, listener->call(handle, &told, listener->context));
}

static void pass_note(void *context, const char *message)
{
    const struct perk_session_options *options = context;

    if (options->on_note)
        options->on_note(message, options->note_context);
}

DEFINE_AUTO(perk_session)

static int open_session(const char *path, int fd, const struct perk_session_options *theirs,
                        struct perk_session **session)
{
    *session = NULL;
    AUTO(perk_session) struct perk_session *handle = TRY_MEMORY(mem_new(struct perk_session));
    struct perk_session_options *given = &handle->options;
    if (theirs)
        TRY(sized_import(given, theirs));
    TRY(session_check_flags(given->flags,
                            PERK_SESSION_ANY_OWNER | PERK_SESSION_STRICT | PERK_SESSION_MANGLED));

    if ((given->event && !(handle->event_name = mem_strdup(given->event))) ||
        (given->weigh_by && !(handle->weight_name = mem_strdup(given->weigh_by))))
        return -ENOMEM;

    handle->notifier = (struct notifier){.note = pass_note, .context = given};
    struct session_options options = {
        .input = path,
        .jobs = given->jobs,
        .max_stack = given->max_stack,
        .trusts_other_owners = given->flags & PERK_SESSION_ANY_OWNER,
        .is_strict = given->flags & PERK_SESSION_STRICT,
        .symbols.keep_mangled = given->flags & PERK_SESSION_MANGLED,
        .selection = {given->comms, given->pid, given->tid, given->cpu, given->dsos, given->symbols,
                      given->time, handle->event_name, handle->weight_name},
        .notifier = &handle->notifier,
    };
    if (given->itrace)
        TRY(itrace_options_parse(&options.itrace, given->itrace));
    TRY(path ? session_open(&options, &handle->session)
             : session_open_fd(&options, fd, &handle->session));
    *session = TAKE(handle);
    return 0;
}

int perk_session_open(const char *path, const struct perk_session_options *options,
                      struct perk_session **session)
{
    return open_session(path, -1, options, session);
}

int perk_session_open_fd(int fd, const struct perk_session_options *options,
                         struct perk_session **session)
{
    return open_session(NULL, fd, options, session);
}

void perk_session_free(struct perk_session *session)
{
    if (!session)
        return;
    if (session->session)
        session_free(session->session);
    free(session->event_name);
    free(session->weight_name);
    text_release(&session->on_record.aligned_record);
    text_release(&session->on_decode.aligned_record);
    free(session);
}

const struct perk_header *perk_session_header(const struct perk_session *session)
{
    return header_export(session_header(session->session));
}

int perk_session_on_record(struct perk_session *session, perk_record_callback *on_record,
                           void *context)
{
    TRY(session_check_unstarted(session));
    session->on_record = (struct record_listener){on_record, context};
    return 0;
}

int perk_session_totals(const struct perk_session *session, struct perk_totals *totals)
{
    const struct session_totals *own = session_totals(session->session);
    const struct perk_totals exported = {
        .samples = own->samples,
        .synthesized_samples = own->synthesized_samples,
        .synthesized_records = session->synthesized_records,
        .lost_samples = own->lost_samples,
        .lost_records = own->lost_records,
        .trace_errors = own->trace_errors,
    };
    return sized_export(totals, &exported);
}

#include "base/pool.h"
#include "session/session_state.h"

int session_open(const struct session_options *options, struct session **session)
{
    if (options->jobs > POOL_MAX_WORKERS)
        return failure(EINVAL, "the limit is %d jobs", POOL_MAX_WORKERS);

    AUTO(session) struct session *opened = mem_new(struct session);
    if (!opened)
        return -ENOMEM;
    intern_init(&opened->locations, offsetof(struct location, key));
    TRY(reader_open(options->input, &opened->reader));
    if (!options->trusts_other_owners)
        TRY(reader_check_owner(opened->reader));

    /* A copy, since a pipe can replace a feature while workers read it. */
    const struct header *header = &opened->reader->header;
    if (!(opened->kernel_release = mem_strdup(header_string(header, FEATURE_OSRELEASE))))
        return -ENOMEM;

    opened->options = *options;
    opened->options.input = opened->reader->name;
    opened->options.jobs = options->jobs ?: pool_default_workers();
    opened->options.symbols.recorded_kernel_release = opened->kernel_release;
    opened->options.symbols.notifier = options->notifier;
    TRY(machine_init(&opened->machine, header, &opened->options.symbols));
    *session = TAKE(opened);
    return 0;
}

void session_free(struct session *session)
{
    intern_release(&session->locations);
    machine_release(&session->machine);
    if (session->reader)
        reader_free(session->reader);
    free(session->kernel_release);
    free(session);
}

const struct header *session_header(const struct session *session)
{
    return &session->reader->header;
}

const struct session_options *session_options(const struct session *session)
{
    return &session->options;
}

const struct session_totals *session_totals(const struct session *session)
{
    return &session->totals;
}

unsigned session_workers(const struct session *session)
{
    return (unsigned)session->options.jobs;
}

bool session_shows_inlines(const struct session *session, const struct event *event)
{
    enum inline_mode mode = session->options.inlines;
    return mode == INLINE_ALWAYS || (mode == INLINE_AS_PERF && event_has_stack_copies(event));
}

uint32_t session_location_count(const struct session *session)
{
    return intern_count(&session->locations);
}

struct location *session_location(const struct session *session, uint32_t id)
{
    return intern_at(&session->locations, id);
}

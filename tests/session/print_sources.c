/* Prints each sample's frames on a line, as FUNCTION:LINE:FLAGS, through the public API. */
#include <perk/perk.h>

#include <stdio.h>

static int print(struct perk_session *session, const struct perk_sample *sample, void *out)
{
    const struct perk_frame *const *frames;
    int depth = perk_session_frames(session, &frames);

    fprintf(out, "%s", perk_header_event_name(perk_session_header(session), sample->event));
    for (int i = 0; i < depth; i++)
        if (frames[i]->function)
            fprintf(out, " %s:%u:%u", frames[i]->function, frames[i]->line, frames[i]->flags);
    fputc('\n', out);
    return depth < 0 ? depth : 0;
}

int main(void)
{
    struct perk_session *session;
    int result = perk_session_open("perf.data", NULL, &session);

    if (result == 0)
        result = perk_session_run(session, PERK_RUN_STACKS | PERK_RUN_SOURCES, print, stdout);
    perk_session_free(session);
    return result != 0;
}

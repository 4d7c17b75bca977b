/* Prints the samples of a recording, with names: print_samples [FILE] */
#include <perk/perk.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static int print(struct perk_session *session, const struct perk_sample *sample, void *out)
{
    const struct perk_frame *const *frames;
    int depth = perk_session_frames(session, &frames);

    fprintf(out, "%s %d %" PRIu64 " %s\n", perk_session_thread_name(session), sample->tid,
            sample->time, perk_header_event_name(perk_session_header(session), sample->event));
    for (int i = 0; i < depth; i++)
        fprintf(out, "\t%s (%s)\n", frames[i]->function ? frames[i]->function : "[unknown]",
                frames[i]->binary ? frames[i]->binary : "[unknown]");
    return depth < 0 ? depth : 0;
}

int main(int argc, char **argv)
{
    struct perk_session *session;

    if (perk_session_open(argc > 1 ? argv[1] : "perf.data", NULL, &session) ||
        perk_session_run(session, PERK_RUN_STACKS, print, stdout))
        errx(1, "%s", perk_last_error());
    perk_session_free(session);
}

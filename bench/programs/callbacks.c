/* Counts a recording's samples, or also their named frames: perk_callbacks samples|frames FILE */
#include <perk/perk.h>

#include <err.h>
#include <stdio.h>
#include <string.h>

struct counts {
    unsigned long samples;
    unsigned long named_frames;
};

static int count_sample(struct perk_session *session, const struct perk_sample *sample,
                        void *context)
{
    struct counts *counts = context;

    (void)session;
    (void)sample;
    counts->samples++;
    return 0;
}

static int count_frames(struct perk_session *session, const struct perk_sample *sample,
                        void *context)
{
    struct counts *counts = context;
    const struct perk_frame *const *frames;
    int depth = perk_session_frames(session, &frames);

    for (int i = 0; i < depth; i++)
        counts->named_frames += frames[i]->function != NULL;
    return depth < 0 ? depth : count_sample(session, sample, context);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: %s samples|frames FILE", argv[0]);

    int wants_frames = strcmp(argv[1], "frames") == 0;
    struct counts counts = {0};
    struct perk_session *session;

    if (perk_session_open(argv[2], NULL, &session) ||
        perk_session_run(session, wants_frames ? PERK_RUN_STACKS : 0,
                         wants_frames ? count_frames : count_sample, &counts))
        errx(1, "%s", perk_last_error());
    printf("%lu samples, %lu named frames\n", counts.samples, counts.named_frames);
    perk_session_free(session);
}

/* count_samples FILE [LETTERS]: how many samples the public API makes of a trace. */
#include <perk/perk.h>

#include <stdio.h>

static int count(struct perk_session *session, const struct perk_sample *sample, void *total)
{
    (void)session;
    (void)sample;
    ++*(unsigned long *)total;
    return 0;
}

int main(int argc, char **argv)
{
    struct perk_session_options options = {.size = sizeof(options),
                                           .itrace = argc > 2 ? argv[2] : NULL};
    struct perk_session *session = NULL;
    unsigned long total = 0;
    int result = perk_session_open(argv[1], &options, &session);

    if (result == 0)
        result = perk_session_run(session, 0, count, &total);
    if (result == 0)
        printf("%lu\n", total);
    else
        fprintf(stderr, "%s\n", perk_last_error());
    perk_session_free(session);
    return result != 0;
}

#include "views/flamegraph/doubts.h"

#include "base/scope_lock.h"
#include "profile/quality.h"
#include "views/omissions.h"

void flame_doubts_release(struct flame_doubts *doubts)
{
    vec_each(doubt, &doubts->list)
        free(doubt->text);
    vec_release(&doubts->list);
}

/* The path of a recording may be that of a temporary file, or tell of the user's folders. */
static char *reword(const struct flame_doubts *doubts, const char *message)
{
    size_t length = doubts->path ? strlen(doubts->path) : 0;
    bool has_path = length && starts_with(message, doubts->path) && message[length] == ' ';

    return mem_printf("%s%s%s%s", doubts->prefix ?: "", doubts->prefix ? ": " : "",
                      has_path ? "the recording" : "", message + (has_path ? length : 0));
}

static void keep(struct flame_doubts *doubts, const char *message, bool says_it)
{
    LOCK_SCOPE(&doubts->lock);
    char *text = reword(doubts, message);

    if (says_it)
        notify(doubts->user, "%s", text ?: message);
    if (!text || vec_push(&doubts->list, (struct flame_doubt){text, says_it}) < 0) {
        doubts->has_failed = true;
        free(text);
    }
}

static void keep_and_say(void *doubts, const char *message)
{
    keep(doubts, message, true);
}

static void keep_for_later(void *doubts, const char *message)
{
    keep(doubts, message, false);
}

static void pass_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    const struct flame_doubts *doubts = context;

    notify_progress(doubts->user, activity, done, total);
}

const struct notifier *flame_doubts_listen(struct flame_doubts *doubts, const struct notifier *user,
                                           const char *prefix)
{
    *doubts = (struct flame_doubts){.list = doubts->list,
                                    .listener = {keep_and_say, pass_progress, doubts},
                                    .user = user,
                                    .prefix = prefix,
                                    .first = doubts->list.count,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return &doubts->listener;
}

static int compare_doubts(const void *left, const void *right)
{
    const struct flame_doubt *a = left;
    const struct flame_doubt *b = right;

    return strcmp(a->text, b->text);
}

int flame_doubts_finish(struct flame_doubts *doubts, const struct profile *profile)
{
    const struct notifier later = {keep_for_later, .context = doubts};

    /* Workers give their notes in any order, and the page must not depend on that. */
    if (doubts->list.count > doubts->first)
        qsort(doubts->list.items + doubts->first, doubts->list.count - doubts->first,
              sizeof(*doubts->list.items), compare_doubts);
    omissions_note_untold(profile->session, &later);
    TRY(quality_note_to(profile, &later));
    doubts->path = NULL;
    return doubts->has_failed ? out_of_memory() : 0;
}

void flame_doubts_say_rest(const struct flame_doubts *doubts)
{
    vec_each(doubt, &doubts->list)
        if (!doubt->is_said)
            notify(doubts->user, "%s", doubt->text);
}

#include "cli/console.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>

#define PROGRESS_DELAY NS_PER_SECOND
#define PROGRESS_INTERVAL (100 * NS_PER_MS)

static struct {
    pthread_mutex_t lock;
    uint64_t next_progress_time; /* 0 before the work starts */
    bool progress_is_visible;
    bool quiet;
} console = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void erase_progress(void)
{
    if (console.progress_is_visible)
        fputs("\r\033[K", stderr);
    console.progress_is_visible = false;
}

void console_complain(const char *message)
{
    AUTO_TEXT struct text escaped = {0};
    char line[FAILURE_MESSAGE_SIZE];

    /* The message's own line breaks stay, and are indented so that none passes for a new message.
     */
    for (const char *rest = message; *rest; rest += *rest == '\n') {
        int length = (int)strcspn(rest, "\n");
        snprintf(line, sizeof(line), "%.*s", length, rest);
        text_add(&escaped, rest == message ? "" : "\n      ");
        text_add_name(&escaped, line);
        rest += length;
    }
    const char *shown = text_string(&escaped);

    pthread_mutex_lock(&console.lock);
    erase_progress();
    fprintf(stderr, "perk: %s\n", escaped.failed ? "out of memory" : shown);
    pthread_mutex_unlock(&console.lock);
}

void console_be_quiet(void)
{
    console.quiet = true;
}

bool console_is_quiet(void)
{
    return console.quiet;
}

static void print_note(void *context, const char *message)
{
    (void)context;
    if (!console.quiet)
        console_complain(message);
}

static void draw_progress(const char *activity, uint64_t done, uint64_t total)
{
    if (total)
        fprintf(stderr, "\rperk: %s: %.0f%%\033[K", activity, 100.0 * (double)done / (double)total);
    else if (done)
        fprintf(stderr, "\rperk: %s: %.1f MB\033[K", activity, (double)done / 1e6);
    else
        fprintf(stderr, "\rperk: %s\033[K", activity);
    console.progress_is_visible = true;
}

static void show_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    uint64_t now = clock_now(CLOCK_MONOTONIC_COARSE);

    pthread_mutex_lock(&console.lock);
    if (!activity) {
        erase_progress();
    } else if (!console.next_progress_time) {
        console.next_progress_time = now + PROGRESS_DELAY;
    } else if (now >= console.next_progress_time) {
        console.next_progress_time = now + PROGRESS_INTERVAL;
        if (!console.quiet && isatty(STDERR_FILENO))
            draw_progress(activity, done, total);
    }
    pthread_mutex_unlock(&console.lock);
}

const struct notifier console_notifier = {.note = print_note, .progress = show_progress};

static int write_stdout(void *context, const void *bytes, size_t size)
{
    (void)context;

    /* Output on the terminal is progress enough, and a progress line would land inside it. */
    if (isatty(STDOUT_FILENO)) {
        pthread_mutex_lock(&console.lock);
        erase_progress();
        console.next_progress_time = UINT64_MAX;
        pthread_mutex_unlock(&console.lock);
    }
    return file_write_all(STDOUT_FILENO, bytes, size, "standard output");
}

const struct sink console_stdout = {.write = write_stdout};

#include "cli/console.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/percent.h"
#include "cli/pager.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <termios.h>

#define PROGRESS_DELAY_MS 1000
#define PROGRESS_INTERVAL_MS 100

/* A thread of its own draws progress, as one step, such as loading debug info, can take long. */
static struct {
    pthread_mutex_t lock;
    struct background painter;
    const char *activity; /* NULL if there is nothing to show */
    uint64_t done;
    uint64_t total;
    bool progress_is_visible;
    bool output_is_visible;
    bool wants_pager;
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

    /* The message's own line breaks stay, indented so that none passes for a new message. */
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

int console_show_failure(int status)
{
    console_complain(failure_message());
    return status;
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

/* Not while perk is in the background, nor while a pager, which takes single keys, is on screen. */
static bool terminal_is_free(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    struct termios mode;

    return !console.output_is_visible && (foreground < 0 || foreground == getpgrp()) &&
           tcgetattr(STDERR_FILENO, &mode) == 0 && mode.c_lflag & ICANON;
}

static void draw_progress(uint64_t elapsed)
{
    char amount[32] = "";

    if (console.total)
        snprintf(amount, sizeof(amount), ": %.0f%%", percent_of(console.done, console.total));
    else if (console.done)
        snprintf(amount, sizeof(amount), ": %.1f MB", (double)console.done / 1e6);
    fprintf(stderr, "\rperk: %s%s (%" PRIu64 " s)\033[K", console.activity, amount,
            elapsed / NS_PER_SECOND);
    console.progress_is_visible = true;
}

static void *paint_progress(void *unused)
{
    struct pollfd stop = {console.painter.stop_fd, POLLIN};
    uint64_t start = clock_now(CLOCK_MONOTONIC);

    for (int wait = PROGRESS_DELAY_MS; poll(&stop, 1, wait) == 0; wait = PROGRESS_INTERVAL_MS) {
        pthread_mutex_lock(&console.lock);
        if (console.activity && terminal_is_free())
            draw_progress(clock_now(CLOCK_MONOTONIC) - start);
        pthread_mutex_unlock(&console.lock);
    }
    return unused;
}

static void show_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    pthread_mutex_lock(&console.lock);
    console.activity = activity;
    console.done = done;
    console.total = total;
    if (!activity)
        erase_progress();
    pthread_mutex_unlock(&console.lock);
}

int console_start_progress(void)
{
    if (console.painter.is_started || console.quiet || !isatty(STDERR_FILENO))
        return 0;
    return background_start(&console.painter, paint_progress, NULL);
}

void console_end_progress(void)
{
    background_stop(&console.painter);
    show_progress(NULL, NULL, 0, 0);
}

const struct notifier console_notifier = {.note = print_note, .progress = show_progress};

void console_use_pager(bool is_wanted)
{
    console.wants_pager = is_wanted;
}

static int write_stdout(void *context, const void *bytes, size_t size)
{
    (void)context;

    /* Output on the terminal is progress enough, and a progress line would land inside it. */
    if (isatty(STDOUT_FILENO)) {
        pthread_mutex_lock(&console.lock);
        erase_progress();
        int result = console.wants_pager && !console.output_is_visible ? pager_start() : 0;
        console.output_is_visible = true;
        pthread_mutex_unlock(&console.lock);
        TRY(result);
    }
    return file_write_all(STDOUT_FILENO, bytes, size, "standard output");
}

const struct sink console_stdout = {.write = write_stdout};

static int write_stderr(void *context, const void *bytes, size_t size)
{
    (void)context;
    return file_write_all(STDERR_FILENO, bytes, size, "standard error");
}

const struct sink console_stderr = {.write = write_stderr};

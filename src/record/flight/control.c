/* perf's --control: commands come as lines on one descriptor, and are answered on another. */
#include "record/flight/requests.h"

#include "base/memory.h"
#include "base/parse.h"
#include "record/sampling.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* For reading and writing, so that neither opening nor a client that leaves is an event. */
static int open_fifo(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
        return failure(EINVAL, "'%s' is not a FIFO; make one with mkfifo", path);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? failure_errno("cannot open %s", path) : fd;
}

static int adopt_descriptor(const char *number, int wrong_mode)
{
    uint64_t theirs;
    TRY(parse_unsigned(number, &theirs));

    int flags = theirs > INT32_MAX ? -1 : fcntl((int)theirs, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == wrong_mode)
        return failure(EBADF, "descriptor %s is not open for %s", number,
                       wrong_mode == O_WRONLY ? "reading" : "writing");
    int fd = fcntl((int)theirs, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? failure_errno("cannot use descriptor %s", number) : fd;
}

int control_open(struct control *control, const char *channels)
{
    bool is_fifo = starts_with(channels, "fifo:");
    if (!is_fifo && !starts_with(channels, "fd:"))
        return failure(EINVAL, "'%s' is not fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]", channels);

    AUTO_FREE char *commands = TRY_MEMORY(mem_strdup(strchr(channels, ':') + 1));
    char *answers = strchr(commands, ',');
    if (answers)
        *answers++ = '\0';
    if (answers && is_fifo && strcmp(commands, answers) == 0)
        return failure(EINVAL, "commands and acknowledgements need a FIFO each");

    TRY(control->fd = is_fifo ? open_fifo(commands) : adopt_descriptor(commands, O_WRONLY));
    if (answers)
        TRY(control->answer_fd =
                is_fifo ? open_fifo(answers) : adopt_descriptor(answers, O_RDONLY));
    return 0;
}

void control_release(struct control *control)
{
    close_variable(&control->fd);
    close_variable(&control->answer_fd);
}

static bool is_ready(int fd, short events)
{
    return poll(&(struct pollfd){fd, events}, 1, 0) > 0;
}

/* As in perf, a command also ends where the input runs dry. */
const char *control_next(struct control *control)
{
    size_t length = 0;

    while (length < sizeof(control->line) - 1 && is_ready(control->fd, POLLIN)) {
        char character = '\0';

        if (read(control->fd, &character, 1) != 1)
            close(take_fd(&control->fd));
        if (character == '\n' || character == '\0')
            break;
        control->line[length++] = character;
    }
    while (length && isspace((unsigned char)control->line[length - 1]))
        length--;
    control->line[length] = '\0';
    return length ? control->line : NULL;
}

/* The name after `verb`, which may be empty, or NULL if the command is another. */
static const char *argument_of(const char *command, const char *verb)
{
    if (!starts_with(command, verb))
        return NULL;
    const char *rest = command + strlen(verb);
    return *rest && *rest != ' ' ? NULL : rest + strspn(rest, " ");
}

bool toggle_parse(const char *command, struct toggle *toggle)
{
    toggle->enables = argument_of(command, "enable");
    toggle->name = argument_of(command, toggle->enables ? "enable" : "disable");
    return toggle->name;
}

bool toggle_covers(struct toggle toggle, const struct event_spec *spec)
{
    return (toggle.enables || !spec->attr.task) &&
           (!*toggle.name || strcmp(toggle.name, spec->name) == 0);
}

int control_set_events(struct toggle toggle, const struct event_specs *specs,
                       const struct counters *counters, const struct notifier *notifier)
{
    const char *name = toggle.name;
    bool has_found = false;

    vec_each(counter, &counters->list) {
        const struct event_spec *spec = &specs->list.items[counter->event];
        if (spec->is_stand_in)
            spec = &specs->list.items[side_band_event_principal(specs, spec)];
        if (counter->fd < 0 || !toggle_covers(toggle, spec))
            continue;
        TRY(counter_turn(counter, toggle.enables));
        has_found = true;
    }
    if (has_found)
        notify(notifier, "%s %s", *name ? name : "Events", toggle.enables ? "enabled" : "disabled");
    else
        notify(notifier, "there is no event '%s' to %s", name,
               toggle.enables ? "enable" : "disable");
    return has_found;
}

void control_answer(const struct control *control, bool has_succeeded)
{
    /* perf sends the NUL too, and clients count on five bytes. */
    if (is_ready(control->answer_fd, POLLOUT))
        TEMP_FAILURE_RETRY(write(control->answer_fd, has_succeeded ? "ack\n" : "err\n", 5));
}

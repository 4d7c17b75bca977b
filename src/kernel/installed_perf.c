/* Asks an installed perf for the tables that were compiled into it. */
#include "kernel/vendor_internal.h"

#include "base/path.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    PATIENCE_MS = 30000,
    READ_SIZE = 1 << 16,
};

/* Yields 0 in `pid` if the program cannot be run. */
static int start(const char *const words[], int output_fd, pid_t *pid)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    AUTO_VEC VEC(const char *) variables = {0};

    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0))
        return out_of_memory();

    /* Should a script lead to perk after all, that one asks no further perf. */
    TRY(vec_push(&variables, VENDOR_TABLES_VARIABLE "="));
    for (char **variable = environ; variable && *variable; variable++)
        TRY(vec_push(&variables, *variable));
    TRY(vec_push(&variables, NULL));

    int error = posix_spawn(pid, words[0], &actions, NULL, (char *const *)words,
                            (char *const *)variables.items);
    if (error)
        *pid = 0;
    return error == ENOMEM ? out_of_memory() : 0;
}

static int read_to_end(int fd, struct text *output)
{
    for (ssize_t size = 1; size;) {
        char *room = TRY_MEMORY(text_reserve(output, READ_SIZE));
        struct pollfd readable = {fd, POLLIN};

        if (output->size > VENDOR_FILE_LIMIT ||
            TEMP_FAILURE_RETRY(poll(&readable, 1, PATIENCE_MS)) == 0)
            return failure(ETIMEDOUT, "it does not end; set " VENDOR_TABLES_VARIABLE
                                      " to other tables, or to nothing");
        size = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
        if (size < 0)
            return failure_errno("cannot read what it prints");
        text_advance(output, room + size);
    }
    return 0;
}

static int capture(const char *const words[], struct text *output)
{
    int ends[2];
    pid_t pid = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return failure_errno("cannot run %s", words[0]);
    AUTO_CLOSE int own_end = ends[0];
    int result = start(words, ends[1], &pid);
    close(ends[1]);
    if (!pid)
        return result;

    result = read_to_end(own_end, output);
    if (result < 0)
        kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return result < 0 ? failure_context(result, "%s %s", words[0], words[1]) : 0;
}

static bool is_other_program(const char *path)
{
    struct stat file, own = {0};

    stat("/proc/self/exe", &own);
    return stat(path, &file) == 0 && (file.st_dev != own.st_dev || file.st_ino != own.st_ino);
}

int installed_perf_list(struct text *json)
{
    AUTO_NAMES struct names folders = {0};

    TRY(names_split(&folders, secure_getenv("PATH") ?: "/usr/bin", ":"));
    vec_each(folder, &folders.list) {
        struct formatted_path perf = format_path("%s/perf", *folder);
        AUTO_TEXT struct text version = {0};

        /* Whatever lies in the working directory was not installed. */
        if (**folder != '/' || !is_other_program(perf.text))
            continue;
        TRY(capture((const char *[]){perf.text, "--version", NULL}, &version));
        if (starts_with(text_string(&version), "perf version") && !strstr(version.bytes, "perk"))
            return capture((const char *[]){perf.text, "list", "--json", "pmu", "metric", NULL},
                           json);
    }
    return 0;
}

#include "record/runtimes/map_request.h"

#include "base/file.h"
#include "symbols/file_copy.h"
#include "symbols/jit_owner.h"

#include <fcntl.h>
#include <fnmatch.h>

/* Many rounds, so the watcher has taken the map of a process that was gone at the sweep before. */
#define SWEEP_INTERVAL NS_PER_SECOND

enum {
    MAX_WORDS_SIZE = 8 << 20,
    MAP_HEAD_SIZE = 4096,
};

struct requested_map {
    pid_t pid;
    bool needs_signature; /* the process is only known to generate code */
    bool is_users;
    struct pid_holder holder; /* zeroed if the process was gone when it was seen */
    char *folder;             /* in which it worked then, if the recipe tidies; or NULL */
    bool was_gone;            /* at the last sweep */
};

struct map_request {
    const struct map_recipe *recipe;
    const struct record_options *options;
    bool is_in_environment;
    bool has_advised;
    uint64_t next_sweep;
    VEC(struct requested_map) maps;
};

int map_request_open(const struct map_recipe *recipe, const struct record_options *options,
                     void **state)
{
    struct map_request *request = TRY_MEMORY(*state = mem_new(struct map_request));

    *request = (struct map_request){recipe, options};
    return 0;
}

static bool has_flag(const char *const *flags, const char *word)
{
    for (const char *const *flag = flags; *flag; flag++) {
        if (strstr(word, *flag))
            return true;
    }
    return false;
}

static bool any_has_flag(const struct map_recipe *recipe, char *const *words)
{
    for (; words && *words; words++) {
        if (has_flag(recipe->flags, *words))
            return true;
    }
    return false;
}

int map_request_add_variable(void *state, variable_list *variables)
{
    struct map_request *request = state;
    const struct map_recipe *recipe = request->recipe;
    const char *own = getenv(recipe->variable);
    AUTO_TEXT struct text variable = {0};

    /* Among other targets, the command's maps could not be told from those of strangers. */
    if (target_names_any(&request->options->target) ||
        (!recipe->is_list && any_has_flag(recipe, environ)))
        return 0;
    text_printf(&variable, "%s=%s", recipe->variable, recipe->value);
    if (own)
        text_printf(&variable, " %s", own);
    const char *string = text_string(&variable);
    TRY(text_status(&variable));
    TRY(vec_reserve(variables, 1));
    char *kept = TRY_MEMORY(mem_strdup(string));
    request->is_in_environment = true;
    return vec_push(variables, kept);
}

bool map_request_is_in_environment(const struct map_request *request)
{
    return request->is_in_environment;
}

bool map_request_matches(const struct map_request *request, const struct mmap_record *mmap)
{
    const char *slash = strrchr(mmap->path, '/');

    for (const char *const *pattern = request->recipe->binaries; slash && *pattern; pattern++) {
        if (fnmatch(*pattern, slash + 1, 0) == 0)
            return true;
    }
    return false;
}

/* Returns 1 if a flag is in `part`, a list in /proc, other than where perk put it. */
static int process_has_flag(const struct map_request *request, pid_t pid, const char *part,
                            const char *const *flags)
{
    const struct map_recipe *recipe = request->recipe;
    AUTO_TEXT struct text words = {0};

    if (file_read(format_path("/proc/%d/%s", pid, part).text, MAX_WORDS_SIZE, &words) == -ENOMEM)
        return -ENOMEM;
    const char *first = text_string(&words);
    TRY(text_status(&words));
    for (const char *word = first; word < first + words.size; word += strlen(word) + 1) {
        bool is_perks = request->is_in_environment && starts_with(word, recipe->variable) &&
                        strstr(word, recipe->value);

        if (!is_perks && has_flag(flags, word))
            return true;
    }
    return false;
}

/* Returns 1 if the user has asked for the map. perk's own words speak for one that is gone. */
static int is_users_wish(const struct map_request *request, pid_t pid)
{
    if (request->is_in_environment &&
        (any_has_flag(request->recipe, environ) ||
         any_has_flag(request->recipe, request->options->command_line)))
        return true;
    return process_has_flag(request, pid, "cmdline", request->recipe->flags)
               ?: process_has_flag(request, pid, "environ", request->recipe->flags);
}

/* Returns 1 if the process has a map, or has been told to write one. */
static int has_users_map(const struct map_request *request, pid_t pid,
                         const struct pid_holder *holder)
{
    struct formatted_path path =
        format_path("/proc/%d/root/tmp/perf-%d.map", pid, holder->inner_pid);
    struct stat status;

    if (!request->is_in_environment && lstat(path.text, &status) == 0 &&
        !jit_owner_judge(&holder->owner, &status))
        return true;
    return is_users_wish(request, pid);
}

static int adopt(struct map_request *request, pid_t pid, bool needs_signature)
{
    struct requested_map map = {pid, needs_signature};

    TRY(pid_holder_read(pid, &map.holder));
    int is_users = has_users_map(request, pid, &map.holder);
    TRY(is_users);
    map.is_users = is_users;
    TRY(vec_reserve(&request->maps, 1));

    char folder[PATH_MAX + 1] = "";
    if (request->recipe->tidy &&
        readlink(format_path("/proc/%d/cwd", pid).text, folder, PATH_MAX) > 0)
        map.folder = TRY_MEMORY(mem_strdup(folder));
    return vec_push(&request->maps, map);
}

int map_request_adopt(struct map_request *request, pid_t pid)
{
    return adopt(request, pid, false);
}

/* The runtime's file may have been renamed, or built into another program. */
static int see_generated_code(struct map_request *request, pid_t pid)
{
    vec_each(map, &request->maps) {
        if (map->pid == pid)
            return 0;
    }
    return adopt(request, pid, true);
}

static int advise(struct map_request *request, pid_t pid)
{
    const char *const dump_flags[] = {request->recipe->dump_flag, NULL};
    struct pid_holder holder;

    int is_running = pid_holder_read(pid, &holder);
    if (is_running <= 0)
        return is_running;
    int has_names = has_users_map(request, pid, &holder)
                        ?: process_has_flag(request, pid, "cmdline", dump_flags);
    TRY(has_names);
    if (!has_names)
        notify(request->options->notifier, "the JIT code of process %d has no names; %s", pid,
               request->recipe->advice);
    request->has_advised = !has_names;
    return 0;
}

int map_request_see_mapping(void *state, const struct mmap_record *mmap)
{
    struct map_request *request = state;

    if (request->is_in_environment && request->recipe->signature &&
        strcmp(mmap->path, "//anon") == 0)
        return see_generated_code(request, mmap->pid);
    if (!map_request_matches(request, mmap))
        return 0;
    if (request->is_in_environment)
        return map_request_adopt(request, mmap->pid);
    return request->recipe->advice && !request->has_advised ? advise(request, mmap->pid) : 0;
}

static bool is_alive(const struct requested_map *map, const struct pid_holder *now)
{
    return now->start_ticks && now->start_ticks == map->holder.start_ticks && !now->is_dead;
}

static bool has_signature(const struct map_recipe *recipe, int folder, pid_t pid)
{
    AUTO_CLOSE int fd =
        open_regular_file(format_path("/proc/self/fd/%d/perf-%d.map", folder, pid).text);
    char head[MAP_HEAD_SIZE + 1] = "";

    return fd >= 0 && read(fd, head, MAP_HEAD_SIZE) > 0 && strstr(head, recipe->signature);
}

/* `now` has the pid, or is zeroed. */
static void remove_map(const struct map_request *request, const struct requested_map *map,
                       const struct pid_holder *now)
{
    const char *const names[] = {"perf-", request->recipe->other_file};
    bool has_successor = now->start_ticks && now->start_ticks != map->holder.start_ticks;
    const struct jit_owner owner = {map->holder.owner.started,
                                    has_successor ? now->owner.started : JIT_NOT_ENDED,
                                    map->holder.start_ticks ? map->holder.owner.uid : geteuid()};

    /* A link in a container would lead to a folder of this machine's. */
    AUTO_CLOSE int folder = is_alive(map, now)
                                ? open(format_path("/proc/%d/root/tmp", map->pid).text,
                                       O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                                : -1;
    pid_t pid = folder >= 0 ? now->inner_pid : map->pid;

    /* One that is on its way out has no root any more. */
    if (folder < 0)
        folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (map->is_users || (map->needs_signature && !has_signature(request->recipe, folder, pid)))
        return;
    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
        struct formatted_path name = format_path("%s%d.map", names[i], pid);
        struct stat status;

        if (fstatat(folder, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            !jit_owner_judge(&owner, &status))
            unlinkat(folder, name.text, 0);
    }
    /* It may have moved, or gone, before it was seen. */
    if (request->recipe->tidy)
        request->recipe->tidy(".", map->pid);
    if (request->recipe->tidy && map->folder)
        request->recipe->tidy(map->folder, map->pid);
}

/* A build can start thousands of processes. A live session reads the maps where they are. */
int map_request_end_round(void *state)
{
    struct map_request *request = state;

    if (!request->maps.count || request->options->is_live ||
        clock_now(CLOCK_MONOTONIC) < request->next_sweep)
        return 0;
    request->next_sweep = clock_now(CLOCK_MONOTONIC) + SWEEP_INTERVAL;
    for (size_t i = request->maps.count; i--;) {
        struct requested_map *map = &request->maps.items[i];
        struct pid_holder now = {0};

        TRY(pid_holder_read(map->pid, &now));
        if (map->was_gone) {
            remove_map(request, map, &now);
            free(map->folder);
            *map = request->maps.items[--request->maps.count];
        } else {
            map->was_gone = !is_alive(map, &now);
        }
    }
    return 0;
}

void map_request_free(void *state)
{
    struct map_request *request = state;

    if (!request)
        return;
    vec_each(map, &request->maps) {
        struct pid_holder now = {0};

        if (pid_holder_read(map->pid, &now) >= 0)
            remove_map(request, map, &now);
        if (request->is_in_environment && request->recipe->writes_at_exit && !map->is_users &&
            is_alive(map, &now))
            notify(request->options->notifier,
                   "process %d outlives the recording, and will leave /tmp/perf-%d.map when it "
                   "exits; that file is not needed",
                   map->pid, now.inner_pid);
        free(map->folder);
    }
    vec_release(&request->maps);
    free(request);
}

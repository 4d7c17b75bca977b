#include "record/keep/jit_runtime.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/path.h"
#include "format/early_attachments.h"
#include "record/keep/witness.h"
#include "symbols/attachments.h"

#include <fcntl.h>

enum {
    /* A larger file would take so long that rings overflow, so it is held open instead. */
    LARGEST_PACKED_AT_EXIT = 4 << 20,
    MAX_REMEMBERED_SIZE = 32 << 20, /* of a process's maps, in case it writes them anew */
    MOST_LISTINGS = 1024,           /* of one pid, which then fit in a record */
    PIECE_SIZE = 48 << 10,
    TAIL_SIZE = 4096,
};

_Static_assert(PIECE_SIZE + 3 * PATH_MAX < EARLY_ATTACHMENTS_MAX_SIZE,
               "a piece fits in a record, with its name twice and what zstd may add");

/* A file that is held open, so that it can be recorded whatever happens to its name. */
struct jit_copy {
    char *name; /* among the attachments */
    int fd;     /* -1 while there is no such file */
    bool is_packed;

    /* How far the recording that is being written has it. */
    uint64_t sent_size;
    uint64_t sent_time; /* of its last change, once all is sent */
    uint64_t sent_tail_hash;
};

/* Takes `fd` in place of the file that it had. */
static void hold(struct jit_copy *copy, int fd)
{
    close_variable(&copy->fd);
    copy->fd = fd;
    copy->sent_size = copy->sent_time = 0;
}

/* Of the bytes that end at `size`. It tells a file that was written anew from one that grew. */
static uint64_t hash_tail(const struct jit_copy *copy, uint64_t size)
{
    char tail[TAIL_SIZE];
    size_t length = MIN(size, sizeof(tail));
    ssize_t found = pread(copy->fd, tail, length, (off_t)(size - length));

    return hash_bytes(tail, (size_t)MAX(found, 0));
}

void jit_runtime_free(struct jit_runtime *runtime)
{
    vec_each(copy, &runtime->copies) {
        free(copy->name);
        close_variable(&copy->fd);
    }
    vec_release(&runtime->copies);
    text_release(&runtime->packed);
    text_release(&runtime->growths);
    text_release(&runtime->maps);
    close_variable(&runtime->folder_fd);
    free(runtime);
}

/* The descriptor keeps a private mount readable after its last process. */
static int open_private_tmp(pid_t pid)
{
    struct stat theirs;
    struct stat ours;

    AUTO_CLOSE int fd =
        open(format_path("/proc/%d/root/tmp", pid).text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_ours = fd >= 0 && fstat(fd, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
                   theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    return is_ours ? -1 : take_fd(&fd);
}

int jit_runtime_add_file(struct jit_runtime *runtime, const char *path, int fd)
{
    AUTO_CLOSE int taken = fd;
    struct formatted_path name = jit_copy_name(runtime->pid, runtime->listing.serial, path);

    vec_each(copy, &runtime->copies) {
        if (strcmp(copy->name, name.text) == 0) {
            hold(copy, take_fd(&taken));
            return 0;
        }
    }
    TRY(vec_reserve(&runtime->copies, 1));
    char *kept = TRY_MEMORY(mem_strdup(name.text));
    return vec_push(&runtime->copies, (struct jit_copy){kept, take_fd(&taken)});
}

/* Of one that is gone already, it is only known that it ran while this program did. */
static int identify(struct jit_runtime *runtime, uint64_t since)
{
    struct pid_holder holder = {0};
    int is_running = pid_holder_read(runtime->pid, &holder);

    TRY(is_running);
    runtime->is_checked = is_running;
    runtime->is_exiting = !is_running || holder.is_dead;
    if (is_running) {
        runtime->start_ticks = holder.start_ticks;
        runtime->inner_pid = holder.inner_pid;
        runtime->folder_fd = open_private_tmp(runtime->pid);
    } else {
        TRY(pid_holder_read(getpid(), &holder));
        runtime->unseen_since = since;
        if (runtime->earlier)
            holder.owner.started = runtime->earlier->listing.owner.ended;
    }
    runtime->listing.owner =
        (struct jit_owner){holder.owner.started, JIT_NOT_ENDED, holder.owner.uid};
    return 0;
}

int jit_runtime_new(pid_t pid, struct jit_listing listing, struct jit_runtime *earlier,
                    uint64_t since, struct jit_runtime **result)
{
    AUTO(jit_runtime) struct jit_runtime *runtime = TRY_MEMORY(mem_new(struct jit_runtime));

    *runtime = (struct jit_runtime){pid, pid, .listing = listing, earlier, .folder_fd = -1};
    TRY(jit_runtime_add_file(runtime, format_path("/tmp/perf-%d.map", pid).text, -1));
    TRY(identify(runtime, since));
    *result = TAKE(runtime);
    return 0;
}

int jit_runtime_mark(struct jit_runtime *runtime, enum jit_mark mark, uint64_t time, uint64_t since)
{
    if (time <= runtime->listing.seen_at || runtime->is_done)
        return 0;

    runtime->is_exiting |= mark == JIT_MARK_EXIT;
    if (mark == JIT_MARK_EXEC && !jit_runtime_has_ended(runtime)) {
        /* The new program may have another user, and another /tmp. */
        int folder_fd = open_private_tmp(runtime->pid);
        if (folder_fd >= 0) {
            close_variable(&runtime->folder_fd);
            runtime->folder_fd = folder_fd;
        }
        runtime->unseen_since = since;
        runtime->mapped_at = runtime->mapped_at > time ? runtime->mapped_at : 0;
    }
    jit_growth_encode(&runtime->growths, (struct jit_growth){0, mark, time});
    return text_status(&runtime->growths);
}

/* Gives the status of a copy's file, if it has one that is the process's. */
static bool examine(const struct jit_runtime *runtime, const struct jit_copy *copy,
                    struct stat *status)
{
    if (copy->fd < 0 || fstat(copy->fd, status) < 0)
        return false;

    enum jit_objection objection = jit_owner_judge(&runtime->listing.owner, status);
    bool is_dump = copy != runtime->copies.items; /* which the process has mapped itself */
    return !objection || (is_dump && objection == JIT_IS_OTHER_USERS);
}

/* Anyone can make a link in /tmp, and what it leads to must not get into a recording. */
static void open_map(struct jit_runtime *runtime)
{
    struct jit_copy *map = runtime->copies.items;
    struct stat named;
    struct stat held;
    char path[32];

    snprintf(path, sizeof(path), "%sperf-%d.map", runtime->folder_fd < 0 ? "/tmp/" : "",
             runtime->inner_pid);
    if (fstatat(runtime->folder_fd, path, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(named.st_mode))
        return;
    if (examine(runtime, map, &held) &&
        (held.st_ino == named.st_ino || jit_owner_judge(&runtime->listing.owner, &named)))
        return;

    int fd = openat(runtime->folder_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        hold(map, fd);
}

/* The next process with the pid will write over these files. */
static int end(struct jit_runtime *runtime, uint64_t time)
{
    AUTO_TEXT struct text list = {0};
    struct stat status;

    runtime->listing.owner.ended = time;
    runtime->is_listing_sent = false;
    open_map(runtime);
    close_variable(&runtime->folder_fd);
    runtime->folder_fd = -1;
    /* Root records anyone. Of a process too short to ask, a map of that moment tells the user. */
    if (runtime->unseen_since && geteuid() == 0 && fstat(runtime->copies.items->fd, &status) == 0 &&
        !jit_owner_judge(&(struct jit_owner){runtime->unseen_since, time, status.st_uid}, &status))
        runtime->listing.owner.uid = status.st_uid;
    vec_each(copy, &runtime->copies) {
        if (!examine(runtime, copy, &status) || status.st_size > LARGEST_PACKED_AT_EXIT)
            continue;
        int result = attachments_add(&list, copy->name, copy->fd);
        if (result == -ENOMEM)
            return result;
        copy->is_packed = result == 0;
    }
    text_add_bytes(&runtime->packed, list.bytes, list.size); /* without the room to spare */
    return text_status(&runtime->packed);
}

int jit_runtime_check(struct jit_runtime *runtime)
{
    struct pid_holder holder;

    if (runtime->is_checked || jit_runtime_has_ended(runtime))
        return 0;
    runtime->is_checked = true;

    int is_held = pid_holder_read(runtime->pid, &holder);
    TRY(is_held);
    runtime->has_successor = is_held && holder.start_ticks != runtime->start_ticks;
    if (runtime->has_successor)
        return end(runtime, holder.owner.started);
    if (is_held)
        runtime->unseen_since = 0;
    if (is_held && runtime->listing.owner.uid != holder.owner.uid) {
        runtime->listing.owner.uid = holder.owner.uid;
        runtime->is_listing_sent = false;
    }
    return is_held && !holder.is_dead ? 0 : end(runtime, clock_now(CLOCK_REALTIME));
}

static bool has_unsent(const struct jit_runtime *runtime, const struct jit_copy *copy,
                       struct stat *status)
{
    return examine(runtime, copy, status) && ((uint64_t)status->st_size != copy->sent_size ||
                                              timespec_ns(status->st_mtim) != copy->sent_time);
}

/* Reads what the map has gained, since nothing can once it is written anew. */
static void remember_map(struct jit_runtime *runtime)
{
    struct text *maps = &runtime->maps;
    size_t known = maps->size - runtime->earlier_size;
    size_t room = MAX_REMEMBERED_SIZE - MIN(maps->size, MAX_REMEMBERED_SIZE);
    size_t size = MIN(runtime->grown_size - known, room);
    char *to = text_reserve(maps, size);
    ssize_t found = to ? pread(runtime->copies.items->fd, to, size, (off_t)known) : 0;

    if (found > 0)
        maps->size += strnlen(to, (size_t)found);
}

static void retire_map(struct jit_runtime *runtime, uint64_t time)
{
    struct text *maps = &runtime->maps;

    while (maps->size > runtime->earlier_size && maps->bytes[maps->size - 1] != '\n')
        maps->size--;
    text_add_char(maps, '\0');
    runtime->earlier_size = maps->size;
    jit_growth_encode(&runtime->growths, (struct jit_growth){0, JIT_MARK_REWRITE, time});
}

static bool has_clock_offset(struct jit_round *round)
{
    return round->clock_offset || event_clock_offset(round->attr, &round->clock_offset);
}

static int note_growth(struct jit_runtime *runtime, struct jit_round *round)
{
    const struct jit_copy *map = runtime->copies.items;
    struct stat status;

    if (!examine(runtime, map, &status) || !status.st_size ||
        ((uint64_t)status.st_size == runtime->grown_size &&
         timespec_ns(status.st_mtim) == runtime->grown_time) ||
        !has_clock_offset(round))
        return 0;

    uint64_t until =
        MIN(file_time_at_latest(status.st_mtim) + FILE_CLOCK_TICK, clock_now(CLOCK_REALTIME));
    uint64_t from = MIN(round->previous_look, until);
    const struct jit_growth growth = {(uint64_t)status.st_size,
                                      from - MIN(from, round->clock_offset),
                                      until - MIN(until, round->clock_offset)};

    if (runtime->grown_size && (growth.size <= runtime->grown_size ||
                                hash_tail(map, runtime->grown_size) != runtime->grown_tail_hash))
        retire_map(runtime, growth.until);
    runtime->grown_size = growth.size;
    runtime->grown_time = timespec_ns(status.st_mtim);
    runtime->grown_tail_hash = hash_tail(map, growth.size);
    if (!jit_runtime_has_ended(runtime))
        remember_map(runtime);
    jit_growth_encode(&runtime->growths, growth);
    runtime->needs_stale_mark = true;
    return text_status(&runtime->maps) ?: text_status(&runtime->growths);
}

/* Follows the round's growth, since that map may be from before the code was freed. */
static int note_staleness(struct jit_runtime *runtime, struct jit_round *round)
{
    uint64_t since = runtime->stale_since;

    runtime->stale_since = 0;
    if (!since || !runtime->needs_stale_mark)
        return 0;
    runtime->needs_stale_mark = false;
    since = has_clock_offset(round) ? since - MIN(since, round->clock_offset) : 0;
    jit_growth_encode(&runtime->growths, (struct jit_growth){0, JIT_MARK_STALE, since});
    return text_status(&runtime->growths);
}

int jit_runtime_look(struct jit_runtime *runtime, struct jit_round *round)
{
    const struct jit_copy *map = runtime->copies.items;
    struct stat status;
    bool is_done = true;

    if (!jit_runtime_has_ended(runtime))
        open_map(runtime);
    /* A map that seems another's may be of a user that the process has become. */
    if (runtime->is_exiting || (map->fd >= 0 && !examine(runtime, map, &status)))
        TRY(jit_runtime_check(runtime));
    runtime->is_checked = false;
    TRY(note_growth(runtime, round));
    TRY(note_staleness(runtime, round));
    if (!jit_runtime_has_ended(runtime))
        return 0;

    vec_each(copy, &runtime->copies) {
        bool is_needed = copy->is_packed
                             ? runtime->is_being_sent && has_unsent(runtime, copy, &status)
                             : examine(runtime, copy, &status);
        if (!is_needed)
            hold(copy, -1);
        is_done &= !is_needed;
    }
    bool is_sent = (runtime->is_listing_sent || runtime->has_successor) &&
                   runtime->sent_growths == runtime->growths.size;
    runtime->is_done = is_done && (is_sent || !runtime->is_being_sent);
    if (!runtime->earlier_size)
        text_release(&runtime->maps);
    return 0;
}

static void encode_listings(const struct jit_runtime *runtime, unsigned most, struct text *out)
{
    if (runtime->earlier && most > 1)
        encode_listings(runtime->earlier, most - 1, out);
    jit_listing_encode(out, &runtime->listing);
}

int jit_runtime_attach_listings(const struct jit_runtime *runtime, struct text *list)
{
    struct formatted_path name = jit_listings_name(runtime->pid);
    AUTO_TEXT struct text listings = {0};

    encode_listings(runtime, MOST_LISTINGS, &listings);
    TRY(text_status(&listings));
    attachments_start_afresh(list, name.text);
    return attachments_add_bytes(list, name.text, listings.bytes, listings.size);
}

/* Appends a record with the entries of `list`, which it empties. */
static int send_list(struct text *list, struct text *records)
{
    early_attachments_encode(records, list);
    list->size = 0;
    return text_status(records);
}

static int send_copy(struct jit_copy *copy, const struct stat *status, size_t *allowance,
                     struct text *records)
{
    AUTO_FREE char *piece = TRY_MEMORY(mem_alloc(PIECE_SIZE));
    AUTO_TEXT struct text list = {0};

    if (copy->sent_size && hash_tail(copy, copy->sent_size) != copy->sent_tail_hash)
        copy->sent_size = copy->sent_time = 0;
    while (*allowance) {
        ssize_t size = pread(copy->fd, piece, MIN(*allowance, PIECE_SIZE), (off_t)copy->sent_size);
        if (size <= 0) {
            copy->sent_time = timespec_ns(status->st_mtim);
            break;
        }
        if (!copy->sent_size)
            attachments_start_afresh(&list, copy->name);
        TRY(attachments_add_bytes(&list, copy->name, piece, (size_t)size));
        TRY(send_list(&list, records));
        copy->sent_size += (size_t)size;
        *allowance -= (size_t)size;
    }
    copy->sent_tail_hash = hash_tail(copy, copy->sent_size);
    return 0;
}

/* Adds what is past `*sent` of a file beside the map: to `records`, or without them to `list`. */
static int add_beside(const struct jit_runtime *runtime, const char *suffix, const char *bytes,
                      size_t size, size_t *sent, struct text *list, struct text *records)
{
    for (size_t piece; *sent < size; *sent += piece) {
        struct formatted_path name = format_path("%s%s", runtime->copies.items->name, suffix);

        piece = MIN(size - *sent, records ? PIECE_SIZE : SIZE_MAX);
        TRY(attachments_add_bytes(list, name.text, bytes + *sent, piece));
        if (records)
            TRY(send_list(list, records));
    }
    return 0;
}

static int add_history(struct jit_runtime *runtime, struct text *list, struct text *records)
{
    TRY(add_beside(runtime, JIT_EARLIER_SUFFIX, runtime->maps.bytes, runtime->earlier_size,
                   &runtime->sent_earlier, list, records));
    return add_beside(runtime, JIT_GROWTHS_SUFFIX, runtime->growths.bytes, runtime->growths.size,
                      &runtime->sent_growths, list, records);
}

int jit_runtime_send(struct jit_runtime *runtime, size_t *allowance, struct text *records)
{
    AUTO_TEXT struct text list = {0};
    struct stat status;

    vec_each(copy, &runtime->copies) {
        if (!has_unsent(runtime, copy, &status))
            continue;
        /* What is new could be the work of a successor. */
        TRY(jit_runtime_check(runtime));
        if (examine(runtime, copy, &status))
            TRY(send_copy(copy, &status, allowance, records));
    }
    TRY(add_history(runtime, &list, records));
    if (runtime->is_listing_sent || runtime->has_successor)
        return 0;
    runtime->is_listing_sent = true;
    TRY(jit_runtime_attach_listings(runtime, &list));
    return send_list(&list, records);
}

int jit_runtime_attach(struct jit_runtime *runtime, struct text *list,
                       const struct notifier *notifier)
{
    struct stat status;
    int result = 0;

    runtime->is_checked = runtime->is_listing_sent = false;
    TRY(jit_runtime_check(runtime));
    runtime->is_checked = false;
    if (!jit_runtime_has_ended(runtime))
        open_map(runtime);
    vec_each(copy, &runtime->copies) {
        copy->sent_size = copy->sent_time = 0;
        if (!result && !copy->is_packed && examine(runtime, copy, &status))
            result = attachments_add(list, copy->name, copy->fd);
    }
    if (!result)
        result =
            attachments_join(list, cursor_over(runtime->packed.bytes, runtime->packed.size, false));
    if (result < 0)
        notify(notifier, "the JIT files of process %d are not in the recording, so keep them: %s",
               runtime->pid, failure_message());
    runtime->sent_earlier = runtime->sent_growths = 0;
    result = runtime->grown_size ? add_history(runtime, list, NULL) : 0;
    runtime->sent_earlier = runtime->sent_growths = 0;
    return result;
}

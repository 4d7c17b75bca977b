#include "record/keep/watcher.h"

#include "base/clock.h"
#include "format/attribution.h"
#include "format/side_band.h"
#include "machine/catalog.h"
#include "machine/jit_mappings.h"
#include "record/keep/keeper.h"
#include "record/keep/witness.h"
#include "session/dropped_programs.h"
#include "symbols/elf_file.h"
#include "symbols/identity.h"
#include "symbols/jit_dump.h"

#include <endian.h>
#include <sys/mman.h>

/* Reading /proc/kallsyms takes about as long, which a shorter recording should not wait for. */
#define KERNEL_SYMBOLS_DELAY (100 * NS_PER_MS)

enum {
    LEAST_PATIENCE_MS = 10, /* one new file is soon followed by others */
    MOST_PATIENCE_MS = 100,
    FINGERPRINT_OFFSET = 33, /* these two in the body of a PERF_RECORD_MMAP2 */
    GENERATION_OFFSET = 48,
};

enum process_news {
    WAS_SAMPLED = 1,
    HAS_EXITED = 2
};

struct watched_file {
    struct binary_spec spec;
    bool is_kept;
    char name[];
};

struct waiting_mapping {
    struct watched_file *file;
    struct mapped_place place;
};

struct watcher {
    struct stage stage;
    struct header *header;
    struct watcher_options options;
    bool fills_store;
    bool has_kept_vdso;
    bool wants_kernel_symbols;
    bool holds_rounds;
    int patience_ms;
    uint64_t start_time; /* by CLOCK_REALTIME */

    struct witness witness;
    struct intern_table files;
    struct arena paths;
    VEC(struct waiting_mapping) waiting;
    struct map news; /* by pid, since the last round */
    struct keeper keeper;
    struct jit_files jit;
    struct dropped_programs dropped;
};

/* Yields 0 for a file that is beyond reach. */
static int unless_missing(int result)
{
    return result == -ENOENT ? 0 : result;
}

static int hold_file(struct watcher *watcher, const struct binary_spec *spec,
                     struct mapped_place place, int *rebuilt)
{
    struct store_name name = store_name_of(spec);

    if (held_files_touch(watcher->options.held, name.text))
        return 0;
    watcher->patience_ms = LEAST_PATIENCE_MS / 2;

    int fd =
        *rebuilt >= 0 ? take_fd(rebuilt) : mapped_file_open(&watcher->witness.files, spec, place);
    return fd < 0 ? unless_missing(fd) : held_files_add(watcher->options.held, name.text, fd);
}

/* Takes `fd`. */
static int keep_file(struct watcher *watcher, struct watched_file *file, int fd)
{
    AUTO_CLOSE int taken = fd;

    if (watcher->options.serves_unwinder) {
        int is_here = mapped_file_is_here(&watcher->witness.files, &file->spec);
        TRY(is_here);
        watcher->holds_rounds |= !is_here;
    }
    if (!keeper_has_room(&watcher->keeper))
        keeper_finish(&watcher->keeper);
    file->is_kept = true;
    return keeper_add(&watcher->keeper, store_name_of(&file->spec), take_fd(&taken),
                      file->spec.path);
}

static int keep_mapped_file(struct watcher *watcher, const struct waiting_mapping *mapping)
{
    int fd = mapped_file_open(&watcher->witness.files, &mapping->file->spec, mapping->place);
    return fd < 0 ? unless_missing(fd) : keep_file(watcher, mapping->file, fd);
}

static int want_file(struct watcher *watcher, const struct binary_spec *spec,
                     struct mapped_place place, int *rebuilt)
{
    struct store_name name = store_name_of(spec);
    struct watched_file *file = TRY_MEMORY(intern(&watcher->files, name.text, strlen(name.text)));

    if (!file->spec.path) {
        file->spec = *spec;
        file->spec.path = TRY_MEMORY(arena_strdup(&watcher->paths, spec->path));
        file->is_kept = !watcher->fills_store || store_touch(name.text);
        watcher->patience_ms = LEAST_PATIENCE_MS / 2;
    }
    struct waiting_mapping mapping = {file, place};
    if (file->is_kept)
        return 0;
    if (*rebuilt >= 0)
        return keep_file(watcher, file, take_fd(rebuilt));
    return watcher->options.only_sampled || !keeper_has_room(&watcher->keeper)
               ? vec_push(&watcher->waiting, mapping)
               : keep_mapped_file(watcher, &mapping);
}

static int see_file(struct watcher *watcher, const struct seen_mapping *mapping,
                    struct binary_spec *spec)
{
    int found = witness_mapping(&watcher->witness, mapping, spec);
    TRY(found);

    bool is_wanted = watcher->fills_store || watcher->options.held;
    AUTO_CLOSE int rebuilt = !found && is_wanted ? witness_memory(mapping->place, spec) : -ENOENT;
    if (!found && rebuilt < 0)
        return unless_missing(rebuilt);
    if (identity_is_lost(spec))
        return 0;
    return (watcher->options.held ? hold_file : want_file)(watcher, spec, mapping->place, &rebuilt);
}

/* Fills in `spec` if the record is of a file with code. */
static int see_mapping(struct watcher *watcher, const struct record *record,
                       struct binary_spec *spec)
{
    struct mmap_record mmap;

    TRY(mmap_record_parse(record, &mmap));
    if (starts_with(mmap.path, "[kernel.kallsyms]") && mmap.start)
        watcher->wants_kernel_symbols = true;
    if (record->type != PERF_RECORD_MMAP2 || !(mmap.protection & PROT_EXEC))
        return 0;

    const struct event *event = record_event(watcher->header, record);
    struct seen_mapping mapping = {
        {mmap.pid, mmap.start, mmap.size}, &event->attr, record_time(event, record)};
    if (mapping_is_generated_code(&mmap))
        return watcher->options.held ? 0
                                     : jit_files_see_code(&watcher->jit, mmap.pid, mapping.time);
    if (mmap.path[0] != '/' || (!mmap.build_id && !mmap.inode))
        return 0;

    *spec = spec_of_mapping(BINARY_FILE, &mmap);
    if (!is_jit_dump_path(mmap.path))
        return see_file(watcher, &mapping, spec);

    int fd = watcher->options.held ? -ENOENT : mapped_file_open_growing(spec, mapping.place);
    return fd < 0 ? 0 : jit_files_see_dump(&watcher->jit, mmap.pid, mapping.time, mmap.path, fd);
}

static int note_news(struct watcher *watcher, uint32_t pid, enum process_news news)
{
    uint64_t known = map_get(&watcher->news, pid);
    return known & news || !watcher->waiting.count ? 0 : map_put(&watcher->news, pid, known | news);
}

static int see_record(struct watcher *watcher, const struct record *record)
{
    /* The samples of all events start alike. */
    size_t pid_offset = watcher->header->events.items[0]->layout.tid;

    if (record->type == PERF_RECORD_SAMPLE && watcher->options.only_sampled)
        return note_news(watcher, load_u32((const char *)record + pid_offset), WAS_SAMPLED);
    if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
        record->type == PERF_RECORD_EXIT)
        TRY(jit_files_see_task(&watcher->jit, record,
                               record_time(record_event(watcher->header, record), record)));
    if (record->type != PERF_RECORD_EXIT)
        return 0;

    struct task_record task;
    TRY(task_record_parse(record, &task));
    return task.pid == task.tid ? note_news(watcher, task.pid, HAS_EXITED) : 0;
}

static int pass_stamped(struct watcher *watcher, const struct record *record,
                        const struct binary_spec *spec)
{
    AUTO_FREE struct record *copy = TRY_MEMORY(mem_copy(record, record->size));

    uint8_t *body = (uint8_t *)copy->body;
    uint32_t fingerprint = htole32(spec->fingerprint);
    if (spec->build_id.size)
        memcpy(body + FINGERPRINT_OFFSET, &fingerprint, 3);
    else
        *(unaligned_u64 *)(body + GENERATION_OFFSET) |= (uint64_t)spec->identity.stamp << 32;
    return stage_add(watcher->stage.next, copy, copy->size);
}

static int add(struct stage *stage, const void *records, size_t size)
{
    struct watcher *watcher = CONTAINER_OF(stage, struct watcher, stage);
    const char *unsent = records;

    records_each(record, records, size) {
        if (record->type != PERF_RECORD_SAMPLE)
            TRY(dropped_programs_see(&watcher->dropped, watcher->header, record));
        if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) {
            TRY(see_record(watcher, record));
            continue;
        }
        struct binary_spec spec = {0};
        TRY(see_mapping(watcher, record, &spec));
        if (spec.fingerprint || spec.identity.stamp) {
            TRY(stage_add_range(stage->next, unsent, record));
            TRY(pass_stamped(watcher, record, &spec));
            unsent = (const char *)record + record->size;
        }
    }
    return stage_add_range(stage->next, unsent, (const char *)records + size);
}

/* Returns 1 if the mapping has to wait longer. */
static int settle(struct watcher *watcher, const struct waiting_mapping *mapping, bool may_wait)
{
    struct watched_file *file = mapping->file;
    uint64_t news = map_get(&watcher->news, mapping->place.pid);

    if (file->is_kept)
        return 0;
    if (watcher->options.only_sampled && !(news & WAS_SAMPLED))
        return !(news & HAS_EXITED);
    return may_wait && !keeper_has_room(&watcher->keeper) ? 1 : keep_mapped_file(watcher, mapping);
}

static int settle_all(struct watcher *watcher, bool may_wait)
{
    size_t left = 0;

    vec_each(mapping, &watcher->waiting) {
        int waits = settle(watcher, mapping, may_wait);
        TRY(waits);
        if (waits)
            watcher->waiting.items[left++] = *mapping;
    }
    watcher->waiting.count = left;
    return 0;
}

static int keep_kernel_part(struct watcher *watcher, const char *kind, const char *origin,
                            int (*read_id)(struct build_id *id), int (*open_part)(void))
{
    struct build_id id;

    if (read_id(&id) < 0 || !id.size || store_touch(store_name(&id, kind).text))
        return 0;
    int fd = open_part();
    return fd < 0 ? 0 : keeper_add(&watcher->keeper, store_name(&id, kind), fd, origin);
}

static int open_kallsyms(void)
{
    return open_regular_file("/proc/kallsyms");
}

static int open_vdso(void)
{
    AUTO_IMAGE struct image image = {0};

    TRY(image_open_running_vdso(&image));
    return open_image_copy(&image);
}

static int keep_kernel_parts(struct watcher *watcher)
{
    if (!watcher->fills_store)
        return 0;
    if (!watcher->has_kept_vdso && keeper_has_room(&watcher->keeper)) {
        watcher->has_kept_vdso = true;
        TRY(keep_kernel_part(watcher, "vdso", "[vdso]", build_id_of_running_vdso, open_vdso));
    }
    if (!watcher->wants_kernel_symbols || !keeper_has_room(&watcher->keeper) ||
        watcher->witness.last_round_end - watcher->start_time < KERNEL_SYMBOLS_DELAY)
        return 0;
    watcher->wants_kernel_symbols = false;
    return keep_kernel_part(watcher, "kallsyms", "[kernel.kallsyms]", build_id_of_running_kernel,
                            open_kallsyms);
}

static int end_round(struct stage *stage)
{
    struct watcher *watcher = CONTAINER_OF(stage, struct watcher, stage);

    witness_end_round(&watcher->witness);
    dropped_programs_end_round(&watcher->dropped);
    watcher->patience_ms = MIN(2 * watcher->patience_ms, MOST_PATIENCE_MS);
    TRY(jit_files_end_round(&watcher->jit, &watcher->header->events.items[0]->attr));
    TRY(settle_all(watcher, true));
    TRY(keep_kernel_parts(watcher));
    /* A mapping that waits for room still needs what is known of its process. */
    if (keeper_has_room(&watcher->keeper))
        map_release(&watcher->news);
    if (watcher->holds_rounds && !keeper_is_idle(&watcher->keeper))
        return 0;
    watcher->holds_rounds = false;
    return stage_end_round(watcher->stage.next);
}

static int flush(struct stage *stage)
{
    struct watcher *watcher = CONTAINER_OF(stage, struct watcher, stage);

    if (watcher->holds_rounds)
        keeper_finish(&watcher->keeper);
    return stage_flush(watcher->stage.next);
}

int watcher_insert(const struct record_options *options, struct watcher_options watching,
                   struct header *header, struct stage **first, struct watcher **inserted)
{
    struct watcher *watcher = TRY_MEMORY(*inserted = mem_new(struct watcher));

    watcher->stage = (struct stage){add, end_round, flush};
    watcher->header = header;
    watcher->fills_store =
        !watching.held && !options->no_store && !options->no_build_ids && store_is_wanted();
    watcher->options = watching;
    watcher->patience_ms = LEAST_PATIENCE_MS;
    watcher->start_time = clock_now(CLOCK_REALTIME);
    witness_init(&watcher->witness);
    intern_init(&watcher->files, offsetof(struct watched_file, name));
    keeper_init(&watcher->keeper, options->notifier);
    stage_insert(&watcher->stage, first);
    return 0;
}

int watcher_patience_ms(const struct watcher *watcher)
{
    return watcher->patience_ms;
}

struct jit_files *watcher_jit_files(struct watcher *watcher)
{
    return &watcher->jit;
}

int watcher_finish(struct watcher *watcher)
{
    struct dropped_tally tally = dropped_programs_finish(&watcher->dropped, watcher->header);

    TRY(settle_all(watcher, false));
    return dropped_tally_note(&tally, "the recording is", watcher->keeper.notifier);
}

void watcher_free(struct watcher *watcher)
{
    keeper_release(&watcher->keeper);
    witness_release(&watcher->witness);
    jit_files_release(&watcher->jit);
    dropped_programs_release(&watcher->dropped);
    intern_release(&watcher->files);
    arena_release(&watcher->paths);
    vec_release(&watcher->waiting);
    map_release(&watcher->news);
    free(watcher);
}

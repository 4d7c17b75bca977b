#include "record/describe/build_ids.h"

#include "base/clock.h"
#include "format/encode.h"
#include "symbols/binary.h"

#include <sys/mman.h>
#include <sys/stat.h>

struct mapped_file {
    uint64_t inode;
    char path[];
};

void build_ids_init(struct build_ids *ids)
{
    intern_init(&ids->files, offsetof(struct mapped_file, path));
    ids->start_time = clock_now(CLOCK_REALTIME);
}

void build_ids_release(struct build_ids *ids)
{
    intern_release(&ids->files);
}

int build_ids_note_mapping(struct build_ids *ids, const struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    cursor_take(&body, 5 * sizeof(uint64_t)); /* task, address, size, offset and device */
    uint64_t inode = cursor_u64(&body);
    cursor_u64(&body); /* generation */
    uint32_t protection = cursor_u32(&body);
    cursor_u32(&body); /* flags */
    const char *path = cursor_string(&body);
    if (!inode || !(protection & PROT_EXEC))
        return 0;

    struct mapped_file *file = intern(&ids->files, path, strlen(path));
    if (!file)
        return -ENOMEM;
    file->inode = inode;
    return 0;
}

static bool is_unchanged_since(const struct mapped_file *file, uint64_t time)
{
    struct stat status;
    return stat(file->path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_ino == file->inode &&
           status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec < time;
}

int build_ids_store(const struct build_ids *ids, struct header *header)
{
    AUTO_TEXT struct text section = {0};
    struct build_id id;

    if (build_id_of_running_kernel(&id) == 0 && id.size)
        encode_build_id(&section, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]", id.bytes, id.size);
    /*
     * Given an id for the vdso, perf looks only in its own cache, and then has no names or stacks
     * for it. It skips an entry without a cpumode.
     */
    if (build_id_of_running_vdso(&id) == 0 && id.size)
        encode_build_id(&section, PERF_RECORD_MISC_CPUMODE_UNKNOWN, "[vdso]", id.bytes, id.size);

    for (uint32_t i = 0; i < intern_count(&ids->files); i++) {
        const struct mapped_file *file = intern_at(&ids->files, i);
        if (is_unchanged_since(file, ids->start_time) && build_id_of_file(file->path, &id) == 0 &&
            id.size)
            encode_build_id(&section, PERF_RECORD_MISC_USER, file->path, id.bytes, id.size);
    }
    return store_feature(header, FEATURE_BUILD_ID, &section);
}

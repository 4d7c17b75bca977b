/*
 * The header's list of build-ids, which `perf buildid-list` shows and BOLT relies on: those in mmap
 * records, the kernel's, the vdso's, and those of files that the kernel gave none for, which before
 * Linux 5.12 is all of them.
 */
#include "record/describe/describe.h"

#include "base/clock.h"
#include "format/encode.h"
#include "format/side_band.h"
#include "symbols/binary.h"

#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MOST_FLUSHED_FILES = 2048
};

struct mapped_file {
    struct build_id build_id; /* of the last mapping that had one */
    uint64_t inode;           /* of the last that had none */
    char path[];
};

void build_ids_init(struct build_ids *ids, uint64_t start_time)
{
    intern_init(&ids->files, offsetof(struct mapped_file, path));
    ids->start_time = start_time;
}

int build_ids_note_mapping(struct build_ids *ids, const struct record *record)
{
    struct mmap_record mmap;

    TRY(mmap_record_parse(record, &mmap));
    if ((!mmap.inode && !mmap.build_id) || !(mmap.protection & PROT_EXEC))
        return 0;

    struct mapped_file *file = TRY_MEMORY(intern(&ids->files, mmap.path, strlen(mmap.path)));
    bool is_known = mmap.build_id ? !memcmp(file->build_id.bytes, mmap.build_id, mmap.build_id_size)
                                  : file->inode == mmap.inode;
    ids->has_news |= !is_known && intern_count(&ids->files) <= MOST_FLUSHED_FILES;
    if (mmap.build_id) {
        file->build_id.size = mmap.build_id_size;
        memcpy(file->build_id.bytes, mmap.build_id, mmap.build_id_size);
    } else {
        file->inode = mmap.inode;
    }
    return 0;
}

static bool is_unchanged_since(const struct mapped_file *file, uint64_t time)
{
    struct stat status;
    return stat(file->path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_ino == file->inode && timespec_ns(status.st_ctim) < time;
}

int build_ids_store(struct build_ids *ids, struct header *header)
{
    AUTO_TEXT struct text section = {0};
    struct build_id id;

    ids->has_news = false;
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

        /* Readers give the listed id to each mapping of the path that has none. */
        id = file->build_id;
        if (file->inode &&
            (!is_unchanged_since(file, ids->start_time) || build_id_of_file(file->path, &id) < 0))
            continue;
        if (id.size)
            encode_build_id(&section, PERF_RECORD_MISC_USER, file->path, id.bytes, id.size);
    }
    return store_feature(header, FEATURE_BUILD_ID, &section);
}

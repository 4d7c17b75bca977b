/* --unpack: puts the binaries of a bundle, or of perf's own archive, into perf's cache. */
#include "base/path.h"
#include "base/shared_library.h"
#include "format/reader.h"
#include "symbols/attachments.h"
#include "symbols/build_id.h"
#include "symbols/elf_file.h"
#include "symbols/file_copy.h"
#include "symbols/search.h"
#include "views/archive/archive.h"
#include "views/archive/staged_tree.h"
#include "views/archive/tar.h"

#include <sys/sendfile.h>
#include <sys/statvfs.h>

#if HAVE_LIBBZ2
#include <bzlib.h>

#define BZIP2_CALLS(X) X(BZ2_bzReadOpen) X(BZ2_bzRead) X(BZ2_bzReadGetUnused) X(BZ2_bzReadClose)
SHARED_LIBRARY(libbz2, "libbz2.so.1", BZIP2_CALLS)

/* `perf archive --all` names its file so, and puts the recording and the other one in it. */
#define ALL_IN_ONE_PREFIX "perf.all"
#define INNER_ARCHIVE "perf.symbols.tar.bz2"

struct bzip2_input {
    FILE *file;
    BZFILE *stream; /* NULL between streams, of which parallel compressors write many */
};

static void bzip2_input_release(struct bzip2_input *input)
{
    if (input->stream)
        libbz2.BZ2_bzReadClose(&(int){0}, input->stream);
    if (input->file)
        fclose(input->file);
}

/* Returns how many bytes it read, which at the end of a stream can be 0. */
static int read_bzip2_stream(struct bzip2_input *input, void *bytes, size_t size)
{
    int status = 0;
    int unused_count;

    if (!input->stream)
        input->stream = libbz2.BZ2_bzReadOpen(&status, input->file, 0, false, NULL, 0);
    int count = input->stream ? libbz2.BZ2_bzRead(&status, input->stream, bytes, (int)size) : 0;
    if (status == BZ_MEM_ERROR)
        return failure(ENOMEM, "out of memory");
    if (status < 0)
        return failure(EBADMSG, "it is damaged, or cut short");
    if (status != BZ_STREAM_END)
        return count;
    libbz2.BZ2_bzReadGetUnused(&status, input->stream, &(void *){NULL}, &unused_count);
    libbz2.BZ2_bzReadClose(&status, TAKE(input->stream));
    return fseek(input->file, -unused_count, SEEK_CUR) < 0 ? failure_errno("cannot seek") : count;
}

static int read_bzip2(void *input, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        int count = read_bzip2_stream(input, (char *)bytes + done, size - done);
        TRY(count);
        done += (size_t)count;
    }
    return 0;
}

/* A few bytes of bzip2 can hold gigabytes, so the disk is not filled to find out. */
static int take_contents(struct tar_reader *tar, int fd)
{
    struct statvfs disk;

    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks && tar->size / disk.f_frsize > disk.f_bavail)
        return failure(ENOSPC, "it holds a file that is larger than the free space");
    return tar_take_contents(tar, fd);
}

static int stage_member(struct tar_reader *tar, struct staged_tree *tree)
{
    if (tar->kind == TAR_HARD_LINK)
        return staged_tree_add_hard_link(tree, tar->path, tar->target);
    if (tar->kind == TAR_SYMBOLIC_LINK)
        return staged_tree_add_symbolic_link(tree, tar->path, tar->target);
    if (tar->kind == TAR_FOLDER)
        return 0;

    AUTO_CLOSE int fd = staged_tree_add_file(tree, tar->path, tar->is_executable ? 0700 : 0600);
    TRY(fd);
    return take_contents(tar, fd);
}

/* With an `inner_fd`, the inner archive goes there. Returns whether there was one. */
static int stage_tar(const char *path, struct staged_tree *tree, int inner_fd)
{
    CLEANUP(bzip2_input_release) struct bzip2_input input = {fopen(path, "re")};
    struct tar_reader tar = {read_bzip2, &input};
    bool has_inner = false;
    char rest[4096];
    int result;

    if (!input.file)
        return failure_errno("cannot open it");
    while ((result = tar_next(&tar)) > 0) {
        bool is_inner = inner_fd >= 0 && tar.kind == TAR_FILE && !strcmp(tar.path, INNER_ARCHIVE);
        TRY(is_inner ? take_contents(&tar, inner_fd) : stage_member(&tar, tree));
        has_inner |= is_inner;
    }
    while (result >= 0 && input.stream) /* its checksum is at the end */
        result = read_bzip2_stream(&input, rest, sizeof(rest));
    return result < 0 ? result : has_inner;
}

static int stage_all_in_one(const char *path, struct staged_tree *here, struct staged_tree *cache)
{
    AUTO_CLOSE int inner_fd = open_temporary_file();

    TRY(inner_fd);
    TRY(staged_tree_open(here, "."));
    int has_inner = stage_tar(path, here, inner_fd);
    TRY(has_inner);
    if (!has_inner)
        return failure(EBADMSG, "it has no " INNER_ARCHIVE);
    return stage_tar(descriptor_path(inner_fd).text, cache, -1);
}

static int stage_perfs_archive(const char *path, struct staged_tree *here,
                               struct staged_tree *cache)
{
    if (!libbz2_load())
        return failure(ENOTSUP, "perf's archives need libbz2.so.1");
    return starts_with(basename(path), ALL_IN_ONE_PREFIX) ? stage_all_in_one(path, here, cache)
                                                          : stage_tar(path, cache, -1);
}
#else
static int stage_perfs_archive(const char *path, struct staged_tree *here,
                               struct staged_tree *cache)
{
    (void)path;
    (void)here;
    (void)cache;
    return failure(ENOTSUP, "perf's archives need a perk built with libbz2");
}
#endif

/* An ELF file tells its own id: a name may have padding, or a stand-in for a file without one. */
static int find_build_id(int fd, const char *name, struct build_id_text *id)
{
    AUTO_IMAGE struct image image = {0};

    *id = (struct build_id_text){0};
    if (strcmp(strrchr(name, '.'), ".kallsyms") == 0)
        return sscanf(name, "%40[0-9a-f]", id->digits) == 1;

    int opened = image_open_path(descriptor_path(fd).text, &image);
    if (opened < 0 || !image.elf)
        return opened == -ENOMEM ? opened : 0;
    struct build_id found = build_id_of_elf(image.elf);
    *id = build_id_text(&found);
    return found.size > 1;
}

static int stage_attachment(const struct intern_table *index, const char *name,
                            struct staged_tree *cache)
{
    const char *kind = strrchr(name, '.') ?: "";
    struct build_id_text id;
    ssize_t copied;

    if (strchr(name, '/') || (strcmp(kind, ".elf") != 0 && strcmp(kind, ".debug") != 0 &&
                              strcmp(kind, ".vdso") != 0 && strcmp(kind, ".kallsyms") != 0))
        return 0;
    AUTO_CLOSE int from = attachments_open(index, name);
    TRY(from);
    int has_id = find_build_id(from, name, &id);
    if (has_id <= 0)
        return has_id;

    AUTO_CLOSE int to =
        staged_tree_add_file(cache, format_path("[bundle]/%s/%s", id.digits, kind + 1).text, 0600);
    TRY(to);
    for (off_t offset = 0; (copied = sendfile(to, from, &offset, INT_MAX));)
        if (copied < 0)
            return failure_errno("cannot write %s", id.digits);
    return staged_tree_add_symbolic_link(
        cache, format_path(".build-id/%.2s/%s", id.digits, id.digits + 2).text,
        format_path("../../[bundle]/%s", id.digits).text);
}

static int stage_bundle(const char *path, struct staged_tree *cache)
{
    AUTO(reader) struct reader *reader = NULL;
    const struct record *record;

    TRY(reader_open(path, &reader));
    while (reader->is_pipe_format && reader_next(reader, &record) > 0) /* they are at its end */
        chunks_free(&reader->spent_chunks);

    CLEANUP(intern_release) struct intern_table index;
    TRY(attachments_index(header_feature(&reader->header, FEATURE_ATTACHMENTS), &index));
    for (uint32_t id = 0; id < intern_count(&index); id++)
        TRY(stage_attachment(&index, (const char *)intern_at(&index, id) + index.key_offset,
                             cache));
    if (!intern_count(&cache->paths))
        return failure(ENODATA, "it holds no binary with a build-id; 'perk archive' adds them");
    return 0;
}

static int stage(const char *path, struct staged_tree *here, struct staged_tree *cache)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    char magic[sizeof("BZh")] = {0};

    TRY(fd);
    if (pread(fd, magic, strlen("BZh"), 0) < 0 || strcmp(magic, "BZh") != 0)
        return stage_bundle(path, cache);
    return stage_perfs_archive(path, here, cache);
}

int archive_unpack(const char *path, bool may_replace, const struct notifier *notifier)
{
    CLEANUP(staged_tree_release) struct staged_tree here = {0};
    CLEANUP(staged_tree_release) struct staged_tree cache = {0};
    char folder[PATH_MAX];

    if (!perf_cache_folder(folder))
        return failure(ENOENT, "set HOME or PERF_BUILDID_DIR to say where perf's cache is");
    TRY(staged_tree_open(&cache, folder));
    int result = stage(path, &here, &cache);
    if (result < 0)
        return strstr(failure_message(), path) ? result : failure_context(result, "%s", path);

    TRY(staged_tree_prepare(&here, may_replace));
    TRY(staged_tree_prepare(&cache, true));
    TRY(staged_tree_commit(&cache));
    TRY(staged_tree_commit(&here));
    notify(notifier, "unpacked the binaries into %s%s", folder,
           here.waiting_room ? ", and the recording here" : "");
    return 0;
}

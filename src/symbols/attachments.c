/* An entry is a name with its NUL, a size in 64 little-endian bits, and a zstd frame that long. */
#include "symbols/attachments.h"

#include "base/file.h"

#include <sys/mman.h>
#include <zstd.h>
#include <zstd_errors.h>

#define MARK "PERKATT1"
#define MAX_LIST_SIZE ((size_t)1 << 30) /* that of any feature */
#define MAX_UNPACKED_SIZE (UINT64_C(8) << 30)

enum {
    PIECE_SIZE = 128 << 10
};

static void free_packer(ZSTD_CCtx **packer)
{
    ZSTD_freeCCtx(*packer);
}

static void free_unpacker(ZSTD_DCtx **unpacker)
{
    ZSTD_freeDCtx(*unpacker);
}

static int pack(struct text *list, const char *name, int fd)
{
    CLEANUP(free_packer) ZSTD_CCtx *packer = ZSTD_createCCtx();
    AUTO_FREE char *piece = mem_alloc(PIECE_SIZE);
    if (!packer || !piece)
        return out_of_memory();

    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    for (off_t offset = 0;;) {
        ssize_t size = TEMP_FAILURE_RETRY(pread(fd, piece, PIECE_SIZE, offset));
        if (size < 0)
            return failure_errno("cannot read %s", name);

        /* With this much room, one call takes the whole piece. */
        size_t room = 2 * ZSTD_CStreamOutSize();
        ZSTD_inBuffer in = {piece, (size_t)size};
        ZSTD_outBuffer out = {text_reserve(list, room), room};
        if (!out.dst ||
            ZSTD_isError(ZSTD_compressStream2(packer, &out, &in, size ? ZSTD_e_flush : ZSTD_e_end)))
            return out_of_memory();
        list->size += out.pos;
        offset += (off_t)in.pos;
        if (list->size > MAX_LIST_SIZE)
            return failure(EFBIG, "the files in a recording can take at most 1 GiB, compressed");
        if (!size)
            return 0;
    }
}

int attachments_add(struct text *list, const char *name, int fd)
{
    size_t entry_start = list->size;
    uint64_t size = 0;

    if (!list->size)
        text_add(list, MARK);
    text_add_bytes(list, name, strlen(name) + 1);
    text_add_bytes(list, &size, sizeof(size));
    size_t frame_start = list->size;
    int result = text_status(list) ?: pack(list, name, fd);
    if (result < 0) {
        list->size = entry_start;
        return result;
    }
    size = htole64(list->size - frame_start);
    memcpy(list->bytes + frame_start - sizeof(size), &size, sizeof(size));
    return 0;
}

struct attachment {
    struct cursor packed;
    char name[];
};

int attachments_index(struct cursor list, struct intern_table *index)
{
    const void *mark = cursor_take(&list, strlen(MARK));

    intern_init(index, offsetof(struct attachment, name));
    if (!mark || memcmp(mark, MARK, strlen(MARK)) != 0)
        return 0;

    list.swap = BYTE_ORDER == BIG_ENDIAN;
    for (;;) {
        const char *name = cursor_string(&list);
        struct cursor packed = cursor_split(&list, cursor_u64(&list));
        if (list.overrun)
            return 0;

        struct attachment *attachment = intern(index, name, strlen(name));
        if (!attachment)
            return -ENOMEM;
        if (!attachment->packed.next)
            attachment->packed = packed;
    }
}

static const struct attachment *find(const struct intern_table *index, const char *name)
{
    return index ? intern_find(index, name, strlen(name)) : NULL;
}

bool attachments_have(const struct intern_table *index, const char *name)
{
    return find(index, name) != NULL;
}

static int unpack(struct cursor packed, const char *name)
{
    CLEANUP(free_unpacker) ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    AUTO_FREE char *piece = mem_alloc(PIECE_SIZE);
    if (!unpacker || !piece)
        return out_of_memory();

    AUTO_CLOSE int fd = memfd_create("attachment", MFD_CLOEXEC);
    if (fd < 0)
        return failure_errno("cannot unpack %s", name);

    ZSTD_inBuffer in = {packed.next, cursor_left(&packed)};
    for (uint64_t total = 0; total <= MAX_UNPACKED_SIZE;) {
        ZSTD_outBuffer out = {piece, PIECE_SIZE};
        size_t left = ZSTD_decompressStream(unpacker, &out, &in);
        if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
            return out_of_memory();
        if (ZSTD_isError(left) || (left && !out.pos && in.pos == in.size))
            break;
        TRY(file_write_all(fd, piece, out.pos, name));
        if (!left)
            return take_fd(&fd);
        total += out.pos;
    }
    return failure(EBADMSG, "the recording's copy of %s is damaged", name);
}

int attachments_open(const struct intern_table *index, const char *name)
{
    const struct attachment *attachment = find(index, name);

    return attachment ? unpack(attachment->packed, name)
                      : failure(ENOENT, "the recording has no copy of %s", name);
}

/* ELF files that are compressed as a whole: kernel modules, and MiniDebugInfo. */
#include "symbols/elf_file.h"

#include "base/lack_of_memory.h"
#include "build_options.h"

#include <zstd.h>

#if HAVE_LIBLZMA
#include <lzma.h>
#endif

enum {
    MAX_SIZE = 1 << 29,
    STEP = 1 << 16
};

static bool unpack_xz(const void *bytes, size_t size, struct text *whole)
{
#if HAVE_LIBLZMA
    lzma_stream stream = {.next_in = bytes, .avail_in = size};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_SIZE, 0);

    while (status == LZMA_OK && whole->size < MAX_SIZE &&
           (stream.next_out = (uint8_t *)text_reserve(whole, STEP))) {
        stream.avail_out = STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        text_advance(whole, (const char *)stream.next_out);
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
#else
    (void)bytes, (void)size, (void)whole;
    return false;
#endif
}

static bool unpack_zstd(const void *bytes, size_t size, struct text *whole)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {bytes, size, 0};
    ZSTD_outBuffer output = {.size = STEP};
    size_t status = 1;

    while (stream && whole->size < MAX_SIZE && (output.dst = text_reserve(whole, STEP))) {
        output.pos = 0;
        status = ZSTD_decompressStream(stream, &output, &input);
        whole->size += output.pos;
        if (!status || ZSTD_isError(status) || !output.pos)
            break;
    }
    ZSTD_freeDStream(stream);
    return status == 0;
}

int image_open_packed(const void *bytes, size_t size, struct image *image)
{
    AUTO_TEXT struct text whole = {0};
    bool is_zstd = size >= sizeof(uint32_t) && le32toh(load_u32(bytes)) == ZSTD_MAGICNUMBER;
    bool is_whole;

    *image = (struct image){0};
    TRY_ALLOCATING(!(is_whole = (is_zstd ? unpack_zstd : unpack_xz)(bytes, size, &whole)));
    return is_whole ? image_open_bytes(whole.bytes, whole.size, image) : text_status(&whole);
}

int image_open_packed_path(const char *path, struct image *image)
{
    AUTO_TEXT struct text packed = {0};
    AUTO_CLOSE int fd = open_regular_file(path);

    *image = (struct image){0};
    TRY(fd);
    TRY(file_read(path, MAX_SIZE, &packed));
    return image_open_packed(packed.bytes, packed.size, image);
}

#include "symbols/dwarf_file.h"

#include "build_options.h"
#include "symbols/elf_file.h"
#include "symbols/libdw_guard.h"

#include <sys/mman.h>
#include <zstd.h>

#if HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    HEADROOM = 16 << 20,
    MAX_EXPANSION = 1032, /* deflate's limit, which also exposes a damaged size */
};

int dwarf_check_headroom(void)
{
    if (LIKELY(mem_address_space_limit() == UINT64_MAX))
        return 0;

    void *room = mmap(NULL, HEADROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return failure(ENOMEM, "out of memory for debug information");
    munmap(room, HEADROOM);
    return 0;
}

static bool is_needed(const char *section_name)
{
    static const char *const needed[] = {
        "debug_abbrev", "debug_addr",     "debug_info", "debug_line",        "debug_line_str",
        "debug_ranges", "debug_rnglists", "debug_str",  "debug_str_offsets",
    };

    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (ends_with(section_name, needed[i]))
            return true;
    }
    return false;
}

static bool decompress(unsigned method, const void *from, size_t from_size, void *to, size_t size)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(to, size, from, from_size) == size;
    if (method != ELFCOMPRESS_ZLIB)
        return false;
#if HAVE_LIBDEFLATE
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_whole = decompressor && libdeflate_zlib_decompress(decompressor, from, from_size, to,
                                                               size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_whole;
#else
    uLongf expanded_size = size;
    return uncompress(to, &expanded_size, from, from_size) == Z_OK && expanded_size == size;
#endif
}

/* libdw would do this with zlib, which is slow, and it knows zstd only from 0.189 on. */
static int expand_section(struct dwarf_file *file, struct section *section)
{
    size_t header_size = gelf_fsize(file->image.elf, ELF_T_CHDR, 1, EV_CURRENT);
    Elf_Data *data = section_data(section);
    GElf_Chdr header;

    if (!data || !gelf_getchdr(section->handle, &header) || data->d_size < header_size ||
        !header.ch_size || header.ch_size / MAX_EXPANSION > data->d_size)
        return 0;

    TRY(vec_reserve(&file->expanded, 1));
    void *contents = mem_alloc_aligned(header.ch_size);
    if (!contents)
        return -ENOMEM;
    file->expanded.items[file->expanded.count++] = contents;

    bool is_whole;
    TRY_ALLOCATING(!(is_whole = decompress(header.ch_type, (const char *)data->d_buf + header_size,
                                           data->d_size - header_size, contents, header.ch_size)));
    if (!is_whole)
        return 0;

    data->d_buf = contents;
    data->d_size = header.ch_size;
    data->d_type = ELF_T_BYTE;
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return 0;
}

/*
 * libdw decompresses every section that it knows, and opens whatever path .gnu_debugaltlink names,
 * so all but those that are needed are hidden from it.
 */
int dwarf_file_begin(struct dwarf_file *file)
{
    Elf *elf = file->image.elf;
    if (!elf)
        return 0;

    for (struct section section = {0}; section_next(elf, &section);) {
        if (!strstr(section.name, "debug"))
            continue;
        if (is_needed(section.name) && section.header.sh_flags & SHF_COMPRESSED)
            TRY(expand_section(file, &section));
        if (!is_needed(section.name) || section.header.sh_flags & SHF_COMPRESSED)
            section.header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section.handle, &section.header);
    }
    TRY(dwarf_check_headroom());
    return libdw_begin(elf, &file->dwarf);
}

void dwarf_file_release(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    image_close(&file->image);
    vec_each(contents, &file->expanded)
        free(*contents);
    vec_release(&file->expanded);
}

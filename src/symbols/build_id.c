#include "symbols/build_id.h"

#include "base/cursor.h"
#include "symbols/elf_file.h"

#include <sys/utsname.h>

enum {
    MAX_NOTES_SIZE = 1 << 20
};

/* The headers of the notes are in this machine's byte order. */
static struct build_id find_in_notes(const void *bytes, size_t size, size_t alignment)
{
    struct cursor notes = cursor_over(bytes, size, false);
    struct build_id build_id = {0};

    while (cursor_left(&notes)) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t id_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        size_t header_size = sizeof(GElf_Nhdr);
        const void *name =
            cursor_take(&notes, align_up(header_size + name_size, alignment) - header_size);
        const void *id = cursor_take(&notes, id_size);

        if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
            build_id.size = MIN(id_size, sizeof(build_id.bytes));
            memcpy(build_id.bytes, id, build_id.size);
            break;
        }
        cursor_take(&notes, align_up(id_size, alignment) - id_size);
    }
    return build_id;
}

static struct build_id find_in_data(const Elf_Data *data)
{
    if (!data || !data->d_buf)
        return (struct build_id){0};
    return find_in_notes(data->d_buf, data->d_size, data->d_type == ELF_T_NHDR8 ? 8 : 4);
}

struct build_id build_id_of_elf(Elf *elf)
{
    struct build_id build_id = {0};
    struct elf_section section = {0};
    GElf_Phdr segment;

    while (!build_id.size && section_next(elf, &section)) {
        if (section.header.sh_type == SHT_NOTE)
            build_id = find_in_data(section_data(&section));
    }
    /* A program runs without section headers too. */
    for (int i = 0; !build_id.size && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_NOTE &&
            file_copy_load(elf_file_copy(elf), segment.p_offset, segment.p_filesz))
            build_id =
                find_in_data(elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                                  segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
    }
    return build_id;
}

int build_id_of_notes(const char *path, struct build_id *build_id)
{
    AUTO_TEXT struct text notes = {0};

    *build_id = (struct build_id){0};
    TRY(file_read(path, MAX_NOTES_SIZE, &notes));
    *build_id = find_in_notes(notes.bytes, notes.size, 4);
    return 0;
}

int build_id_of_file(const char *path, struct build_id *build_id)
{
    AUTO_IMAGE struct image image = {0};

    *build_id = (struct build_id){0};
    TRY(image_open_path(path, &image));
    *build_id = build_id_of_elf(image.elf);
    return 0;
}

int build_id_of_running_kernel(struct build_id *build_id)
{
    return build_id_of_notes("/sys/kernel/notes", build_id);
}

int build_id_of_running_vdso(struct build_id *build_id)
{
    AUTO_IMAGE struct image image = {0};

    TRY(image_open_running_vdso(&image));
    *build_id = image.elf ? build_id_of_elf(image.elf) : (struct build_id){0};
    return 0;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    for (size_t i = 0; i < sizeof(a->bytes); i++) {
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    }
    return a->size && b->size;
}

struct build_id_text build_id_text(const struct build_id *build_id)
{
    struct build_id_text text = {0};

    for (size_t i = 0; i < MIN(build_id->size, sizeof(build_id->bytes)); i++) {
        text.digits[2 * i] = "0123456789abcdef"[build_id->bytes[i] >> 4];
        text.digits[2 * i + 1] = "0123456789abcdef"[build_id->bytes[i] & 0xf];
    }
    return text;
}

bool is_running_release(const struct symbol_options *options)
{
    const char *recorded = options->recorded_kernel_release;
    struct utsname running;

    /* A recording that does not say is taken to be from here. */
    if (!recorded || !recorded[0])
        return true;
    return uname(&running) == 0 && strcmp(running.release, recorded) == 0;
}

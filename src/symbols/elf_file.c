#include "symbols/elf_file.h"

#include "base/file.h"
#include "base/lack_of_memory.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void declare_elf_version(void)
{
    elf_version(EV_CURRENT);
}

static void prepare_libelf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, declare_elf_version);
}

int open_regular_file(const char *path)
{
    struct stat status;

    /* Look first: merely opening some devices has effects. */
    if (stat(path, &status) < 0)
        return failure_errno("cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return failure(EINVAL, "%s is not a regular file", path);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? failure_errno("cannot open %s", path) : fd;
}

/*
 * libelf copies the headers, and converts the sections of another byte order, when first asked. If
 * it had no memory then, the file would seem to lack them.
 */
static int load_headers(Elf *elf)
{
    GElf_Phdr segment;
    GElf_Shdr header;
    const char *ident = elf_getident(elf, NULL);
    bool is_swapped = ident && (ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);

    TRY_ALLOCATING(!gelf_getphdr(elf, 0, &segment));
    TRY_ALLOCATING(!gelf_getshdr(elf_getscn(elf, 1), &header));
    for (Elf_Scn *section = NULL; is_swapped && (section = elf_nextscn(elf, section));)
        TRY_ALLOCATING(!elf_getdata(section, NULL));
    return 0;
}

static int begin_file(int fd, const char *path, struct image *image)
{
    int status;

    prepare_libelf();
    TRY_ALLOCATING(!(image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)));
    if (elf_kind(image->elf) != ELF_K_ELF)
        return failure(ENOEXEC, "%s is not an ELF file", path);
    /* libelf reads the whole of a file that it could not map. */
    if (LACKED_MEMORY((status = elf_cntl(image->elf, ELF_C_FDREAD)) < 0))
        return failure(ENOMEM, "out of memory for %s", path);
    if (status < 0)
        return failure(EIO, "cannot read %s", path);
    image->path = mem_strdup(path);
    return image->path ? load_headers(image->elf) : -ENOMEM;
}

int image_open_path(const char *path, struct image *image)
{
    *image = (struct image){0};
    AUTO_CLOSE int fd = open_regular_file(path);
    TRY(fd);

    int result = begin_file(fd, path, image);
    if (result < 0)
        image_close(image);
    return result;
}

int image_adopt_bytes(void *bytes, size_t size, struct image *image)
{
    prepare_libelf();
    *image = (struct image){.bytes = bytes};
    int result = LACKED_MEMORY(!(image->elf = elf_memory(bytes, size))) ? out_of_memory()
                                                                        : load_headers(image->elf);
    if (result < 0 || elf_kind(image->elf) != ELF_K_ELF)
        image_close(image);
    return result;
}

Elf *elf_open_unmapped(int fd)
{
    prepare_libelf();
    return elf_begin(fd, ELF_C_READ, NULL);
}

int image_open_running_vdso(struct image *image)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

    *image = (struct image){0};
    if (!header)
        return 0;

    /* The section headers come last. libelf wants memory that it may write to. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *bytes = mem_copy(header, size);
    if (!bytes)
        return -ENOMEM;
    return image_adopt_bytes(bytes, size, image);
}

void image_close(struct image *image)
{
    elf_end(image->elf);
    free(image->bytes);
    free(image->path);
    *image = (struct image){0};
}

static bool section_describe(Elf *elf, Elf_Scn *handle, struct section *section)
{
    size_t names;

    if (!handle || !gelf_getshdr(handle, &section->header))
        return false;

    const char *name =
        elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, section->header.sh_name) : "";
    section->handle = handle;
    section->name = name ? name : "";
    return true;
}

bool section_next(Elf *elf, struct section *section)
{
    return section_describe(elf, elf_nextscn(elf, section->handle), section);
}

bool section_at(Elf *elf, size_t index, struct section *section)
{
    return section_describe(elf, elf_getscn(elf, index), section);
}

bool section_named(Elf *elf, const char *name, struct section *section)
{
    for (*section = (struct section){0}; section_next(elf, section);) {
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    }
    return false;
}

bool section_of_type(Elf *elf, uint32_t type, struct section *section)
{
    for (*section = (struct section){0}; section_next(elf, section);) {
        if (section->header.sh_type == type)
            return true;
    }
    return false;
}

Elf_Data *section_data(const struct section *section)
{
    Elf_Data *data = elf_getdata(section->handle, NULL);
    return data && data->d_buf ? data : NULL;
}

bool elf_has_dwarf(Elf *elf)
{
    struct section section;
    return section_named(elf, ".debug_info", &section) ||
           section_named(elf, ".zdebug_info", &section);
}

int open_image_copy(const struct image *image)
{
    size_t size = 0;
    const void *bytes = elf_rawfile(image->elf, &size);
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);
    if (fd < 0)
        return failure_errno("cannot make a file in memory");

    TRY(file_write_all(fd, bytes, size, "a file in memory"));
    return take_fd(&fd);
}

static bool load_sections(Elf *elf, const char *part_of_name)
{
    for (struct section section = {0}; section_next(elf, &section);) {
        if (section.header.sh_type != SHT_NOBITS && section.header.sh_size &&
            strstr(section.name, part_of_name) && !section_data(&section))
            return false;
    }
    return true;
}

bool elf_load_eh_frame(Elf *elf)
{
    return load_sections(elf, ".eh_frame");
}

bool elf_load_dwarf(Elf *elf)
{
    return load_sections(elf, "debug_");
}

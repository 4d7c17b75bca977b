/*
 * Reads the input as the sections that lines and types come from: DWARF's and Go's.
 * Each is preceded by its size in two bytes.
 */
#include "base/file.h"
#include "symbols/dwarf_types.h"

#include <elf.h>
#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    CODE_START = 0x1000,
    CODE_SIZE = 0x100,
    SECTION_SPACING = 0x10000,
};

static const char *const section_names[] = {
    "",           ".text",         ".debug_info",     ".debug_abbrev", ".debug_line",
    ".debug_str", ".debug_ranges", ".debug_rnglists", ".debug_addr",   ".debug_str_offsets",
    ".gopclntab", ".noptrdata",    ".shstrtab",
};

struct elf_headers {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[COUNT_OF(section_names)];
};

static void write_elf(struct cursor input, struct text *elf)
{
    struct elf_headers headers = {
        .file.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                         BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
        .file.e_type = ET_EXEC,
        .file.e_version = EV_CURRENT,
        .file.e_phoff = offsetof(struct elf_headers, segment),
        .file.e_phentsize = sizeof(Elf64_Phdr),
        .file.e_phnum = 1,
        .file.e_shoff = offsetof(struct elf_headers, sections),
        .file.e_shentsize = sizeof(Elf64_Shdr),
        .file.e_shnum = COUNT_OF(section_names),
        .file.e_shstrndx = COUNT_OF(section_names) - 1,
        .segment = {.p_type = PT_LOAD, .p_filesz = CODE_START + CODE_SIZE},
        .sections[1] = {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, CODE_START, CODE_START,
                        CODE_SIZE},
    };
    Elf64_Shdr *names = &headers.sections[COUNT_OF(section_names) - 1];

    text_add_repeated(elf, '\0', CODE_START + CODE_SIZE);
    for (size_t i = 2; i < COUNT_OF(section_names) - 1; i++) {
        size_t size = cursor_u16(&input);

        size = MIN(size, cursor_left(&input));
        headers.sections[i] = (Elf64_Shdr){
            0, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, i * SECTION_SPACING, elf->size, size};
        text_add_bytes(elf, cursor_take(&input, size), size);
    }
    *names = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = elf->size};
    for (size_t i = 0; i < COUNT_OF(section_names); i++) {
        headers.sections[i].sh_name = (Elf64_Word)(elf->size - names->sh_offset);
        text_add_bytes(elf, section_names[i], strlen(section_names[i]) + 1);
    }
    names->sh_size = elf->size - names->sh_offset;
    if (!elf->failed)
        memcpy(elf->bytes, &headers, sizeof(headers));
}

/* Variables may be anywhere among the sections after the code. */
static int look_up_data(struct binary *binary)
{
    AUTO_TEXT struct text names = {0};
    struct data_place place;

    for (uint64_t offset = 0; offset < CODE_SIZE; offset += 5) {
        TRY(binary_find_variable(binary, 2 * (uint64_t)SECTION_SPACING + offset, &place));
        if (!place.type)
            continue;
        text_add_data_path(&names, &place);
        text_add_member_names(&names, &place);
    }
    return 0;
}

static int look_up_code(const char *path)
{
    struct binary_spec spec = {.kind = BINARY_FILE, .path = path};
    struct symbol_options options = {0};
    AUTO(binary) struct binary *binary = NULL;
    const struct source_stack *source;

    TRY(binary_new(&spec, &options, &binary));
    for (uint64_t offset = CODE_START; offset < CODE_START + CODE_SIZE; offset += 15)
        TRY(binary_find_source(binary, offset, &source));
    return look_up_data(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    AUTO_TEXT struct text elf = {0};
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    write_elf(cursor_over(bytes, size, false), &elf);
    if (file_write_all(fd, elf.bytes, elf.size, path) < 0 || look_up_code(path) < 0)
        abort();
    return 0;
}

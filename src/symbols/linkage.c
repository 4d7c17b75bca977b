#include "symbols/linkage.h"

#include "base/hash.h"
#include "symbols/elf_file.h"

static uint64_t hash_name(const char *name)
{
    return name ? hash_bytes(name, strlen(name)) : 0;
}

int linkage_read(struct binary *binary, struct arena *arena, struct linkage **result)
{
    AUTO_IMAGE struct image image = {0};
    struct elf_section table = {0}, dynamic;
    GElf_Sym symbol;
    GElf_Dyn entry;

    TRY(image_open(binary, IMAGE_CODE, &image));
    Elf_Data *symbols =
        section_of_type(image.elf, SHT_DYNSYM, &table) ? section_data(&table) : NULL;
    Elf_Data *entries =
        section_of_type(image.elf, SHT_DYNAMIC, &dynamic) ? section_data(&dynamic) : NULL;
    struct linkage *linkage =
        TRY_MEMORY(*result =
                       arena_alloc(arena, sizeof(*linkage) + (entries ? entries->d_size : 0)));

    *linkage = (struct linkage){.own_name = hash_name(binary_spec(binary)->short_name)};
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx ? NULL : elf_strptr(image.elf, table.header.sh_link, symbol.st_name);
        linkage->calls_dlclose |= name && strcmp(name, "dlclose") == 0;
        linkage->stays_loaded |= GELF_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE;
    }
    for (int i = 0; symbols && gelf_getdyn(entries, i, &entry); i++) {
        linkage->stays_loaded |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_NODELETE;
        if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME)
            *(entry.d_tag == DT_SONAME ? &linkage->own_name
                                       : &linkage->needed[linkage->needed_count++]) =
                hash_name(elf_strptr(image.elf, table.header.sh_link, entry.d_un.d_val));
    }
    return 0;
}

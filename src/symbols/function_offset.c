#include "symbols/function_offset.h"

#include "base/suggest.h"
#include "symbols/demangle.h"
#include "symbols/elf_file.h"
#include "symbols/segments.h"

#include <inttypes.h>

enum {
    VERSION_IS_HIDDEN = 0x8000
};

struct search {
    const char *name;
    GElf_Sym found; /* st_value is 0 until then */
    bool is_ambiguous;
    struct text matches;
    struct text scratch;
    struct suggestion suggestion;
};

static void search_release(struct search *search)
{
    text_release(&search->matches);
    text_release(&search->scratch);
}

static const char *demangled(struct search *search, const char *name, bool show_parameters)
{
    search->scratch.size = 0;
    text_add_demangled(&search->scratch, name,
                       &(struct symbol_options){.show_parameters = show_parameters});
    return text_string(&search->scratch);
}

static void consider(struct search *search, const GElf_Sym *symbol, const char *name)
{
    if (strcmp(name, search->name) != 0) {
        const char *plain = demangled(search, name, strchr(search->name, '('));
        if (strcmp(plain, search->name) != 0) {
            suggestion_offer(&search->suggestion, plain);
            return;
        }
    }
    /* A function's cold part demangles to the same name, and an alias has the same address. */
    if (symbol->st_value == search->found.st_value ||
        (strstr(name, ".cold") && !strstr(search->name, ".cold")))
        return;
    search->is_ambiguous = search->found.st_value;
    search->found = *symbol;
    text_printf(&search->matches, "\n  %s, which is %s", name, demangled(search, name, true));
}

static void search_table(struct search *search, Elf *elf, uint32_t type)
{
    struct section table, section;
    if (search->found.st_value || !section_of_type(elf, type, &table))
        return;

    Elf_Data *symbols = section_data(&table);
    Elf_Data *versions = type == SHT_DYNSYM && section_of_type(elf, SHT_GNU_versym, &section)
                             ? section_data(&section)
                             : NULL;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(elf, table.header.sh_link, symbol.st_name);
        unsigned kind = GELF_ST_TYPE(symbol.st_info);
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        if (name && symbol.st_shndx != SHN_UNDEF && !(version & VERSION_IS_HIDDEN) &&
            (kind == STT_FUNC || kind == STT_GNU_IFUNC))
            consider(search, &symbol, name);
    }
}

static int search_debug_file(struct search *search, const char *path)
{
    static const struct symbol_options options = {0};
    struct binary_spec spec = {.kind = BINARY_FILE, .path = path, .short_name = path};
    AUTO(binary) struct binary *binary = NULL;
    AUTO_IMAGE struct image debug = {0};

    TRY(build_id_of_file(path, &spec.build_id));
    TRY(binary_new(&spec, &options, &binary));
    TRY(image_open(binary, IMAGE_DEBUG, &debug));
    search_table(search, debug.elf, SHT_SYMTAB);
    return 0;
}

static int check_match(struct search *search, const char *path, uint64_t distance)
{
    TRY(text_status(&search->scratch));
    if (!search->found.st_value)
        return failure(ENOENT, "%s has no function '%.200s'%s", path, search->name,
                       search->suggestion.nearest[0]
                           ? suggestion_hint(&search->suggestion, "")
                           : "; it may be inlined, stripped, or in a library");
    if (search->is_ambiguous)
        return failure(EINVAL, "several functions have that name; name one, or give its offset:%s",
                       text_string(&search->matches));
    if (GELF_ST_TYPE(search->found.st_info) == STT_GNU_IFUNC)
        return failure(EINVAL,
                       "'%.200s' only chooses an implementation when the program starts; probe the "
                       "one that a profile shows",
                       search->name);
    if (distance && distance >= search->found.st_size)
        return failure(ERANGE, "the function is only %" PRIu64 " bytes long",
                       search->found.st_size);
    return 0;
}

static int locate(const char *path, const char *name, uint64_t distance,
                  struct function_extent *extent)
{
    CLEANUP(search_release) struct search search = {.name = name, .suggestion.typed = name};
    CLEANUP(segments_release) struct segments segments = {0};
    AUTO_IMAGE struct image image = {0};

    TRY(image_open_path(path, &image));
    if (!image.elf)
        return failure(ENOEXEC, "%s is not an ELF file", path);
    search_table(&search, image.elf, SHT_DYNSYM);
    search_table(&search, image.elf, SHT_SYMTAB);
    if (!search.found.st_value)
        TRY(search_debug_file(&search, path));
    TRY(check_match(&search, path, distance));

    TRY(segments_read(image.elf, &segments));
    vec_each(segment, &segments.loaded) {
        uint64_t position = search.found.st_value + distance - segment->address;
        if (position < segment->size) {
            *extent = (struct function_extent){segment->offset + position, search.found.st_size};
            return 0;
        }
    }
    return failure(ENOEXEC, "%s does not hold the function's code", path);
}

int function_offset(const char *path, const char *name, uint64_t distance, uint64_t *offset)
{
    struct function_extent extent;
    TRY(locate(path, name, distance, &extent));
    *offset = extent.start;
    return 0;
}

int function_extent(const char *path, const char *name, struct function_extent *extent)
{
    return locate(path, name, 0, extent);
}

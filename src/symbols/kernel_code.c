#include "symbols/kernel_code.h"

#include "symbols/binary_internal.h"
#include "symbols/kernel_symbols.h"
#include "symbols/search.h"

/* Read with pread, since /proc/kcore cannot be mapped. */
struct kernel_code {
    int fd;
    segment_list segments;
    uint64_t bias; /* added to an offset, gives the address in the file */
};

bool vmlinux_find_bias(Elf *vmlinux, const struct binary_spec *spec, uint64_t *bias)
{
    struct elf_section table;
    GElf_Sym symbol;

    *bias = 0;
    if (!spec->anchor_symbol || !spec->anchor_address)
        return true;

    Elf_Data *symbols = section_of_type(vmlinux, SHT_SYMTAB, &table) ? section_data(&table) : NULL;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(vmlinux, table.header.sh_link, symbol.st_name);
        if (name && strcmp(name, spec->anchor_symbol) == 0) {
            *bias = symbol.st_value - spec->anchor_address;
            return true;
        }
    }
    return false;
}

void kernel_code_free(struct kernel_code *code)
{
    if (!code)
        return;
    close(code->fd);
    vec_release(&code->segments);
    free(code);
}

int kernel_code_open_file(const char *path, uint64_t bias, struct kernel_code **result)
{
    AUTO(kernel_code) struct kernel_code *code = TRY_MEMORY(mem_new(struct kernel_code));

    *code = (struct kernel_code){.fd = open_regular_file(path), .bias = bias};
    if (code->fd < 0)
        return 0;

    Elf *elf = elf_open_unmapped(code->fd);
    int status = segments_read(elf, &code->segments);
    elf_end(elf);
    if (code->segments.count)
        *result = TAKE(code);
    return status;
}

static int open_vmlinux(struct binary *binary, struct kernel_code **code)
{
    AUTO_IMAGE struct image image = {0};
    uint64_t bias;

    TRY(image_open(binary, IMAGE_CODE, &image));
    if (!image.path || !vmlinux_find_bias(image.elf, &binary->spec, &bias))
        return 0;
    return kernel_code_open_file(image.path, bias, code);
}

/* The kernel patches its code, so its memory is better than a vmlinux. A .ko is not even linked. */
int kernel_code_load(struct binary *binary)
{
    struct kernel_code **code = &binary->kernel_code;
    const struct binary_spec *spec = &binary->spec;
    bool is_kernel = spec->kind == BINARY_KERNEL;
    uint64_t start = is_kernel ? 0 : spec->anchor_address;
    char saved[PATH_MAX];

    if (kcore_folder_path(binary->options, "kcore", saved))
        TRY(kernel_code_open_file(saved, start, code));
    if (!*code && !(is_kernel && binary->options->vmlinux) && access("/proc/kcore", R_OK) == 0 &&
        is_running_at_recorded_address(spec, binary->options))
        TRY(kernel_code_open_file("/proc/kcore", start, code));
    return !*code && is_kernel ? open_vmlinux(binary, code) : 0;
}

size_t kernel_code_read(const struct kernel_code *code, uint64_t offset, uint8_t *bytes,
                        size_t size)
{
    const struct segment *segment = segments_find_linked(&code->segments, offset + code->bias);
    if (!segment)
        return 0;

    uint64_t position = offset + code->bias - segment->address;
    ssize_t copied = pread(code->fd, bytes, MIN(size, segment->size - position),
                           (off_t)(segment->offset + position));
    return copied < 0 ? 0 : (size_t)copied;
}

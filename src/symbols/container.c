#include "symbols/container.h"

#include "symbols/binary_internal.h"
#include "symbols/identity.h"
#include "symbols/store.h"

#include <stdio.h>

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_PAGE = 65536,
    MOST_BYTES_BEFORE_CODE = 256 << 20,
};

static bool find_code(Elf *elf, uint64_t start, uint64_t offset, struct container_member *member)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        const struct container_member found = {start,
                                               start + (segment.p_offset & -(uint64_t)LARGEST_PAGE),
                                               start + segment.p_offset + segment.p_filesz};

        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            container_member_has_code_at(&found, offset)) {
            *member = found;
            return true;
        }
    }
    return false;
}

/* Returns 1 or 0. */
static int is_member(const struct kept_file *file, uint64_t start, uint64_t offset,
                     struct container_member *member)
{
    AUTO_IMAGE struct image image = {0};

    TRY(only_memory_failure(image_open_part(file->path, file->source, start, &image)));
    return image.elf && find_code(image.elf, start, offset, member);
}

static int search_backwards(const struct kept_file *file, uint64_t offset,
                            struct container_member *member)
{
    AUTO_CLOSE int fd = open_regular_file(file->path);
    uint64_t last = offset & -(uint64_t)SMALLEST_PAGE;
    int found = 0;

    for (uint64_t back = 0; fd >= 0 && !found && back < MIN(last, MOST_BYTES_BEFORE_CODE);
         back += SMALLEST_PAGE) {
        char magic[SELFMAG];
        if (pread(fd, magic, SELFMAG, (off_t)(last - back)) == SELFMAG &&
            memcmp(magic, ELFMAG, SELFMAG) == 0)
            found = is_member(file, last - back, offset, member);
    }
    return MIN(found, 0);
}

static bool is_at_its_path(const struct binary_spec *spec, const struct symbol_options *options,
                           const struct kept_file *file)
{
    struct file_facts facts = {0};

    AUTO_CLOSE int fd = open_regular_file(file->path);
    return fd >= 0 && file_version_of(fd, &facts.version) == 0 &&
           (options->symfs || identity_matches(spec, options->recorded_by, &facts));
}

int container_find_member(const struct binary_spec *spec, const struct symbol_options *options,
                          uint64_t offset, struct container_member *member)
{
    AUTO_KEPT struct kept_file file = {0};

    *member = (struct container_member){0, offset, offset + 1};
    snprintf(file.path, sizeof(file.path), "%s%s", options->symfs ?: "", spec->path);
    int is_plain = is_member(&file, 0, offset, member);
    if (is_plain)
        return MIN(is_plain, 0);

    int found = is_at_its_path(spec, options, &file)
                    ? 1
                    : store_find(options, store_name_of(spec).text, &file);
    if (found <= 0)
        return found;
    is_plain = is_member(&file, 0, offset, member);
    return is_plain ? MIN(is_plain, 0) : search_backwards(&file, offset, member);
}

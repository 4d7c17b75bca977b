#include "views/archive/tar.h"

#include "base/memory.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    BLOCK_SIZE = 512,
    PIECE_SIZE = 64 << 10,
    MAX_PAX_SIZE = 4 * PATH_MAX,
    GNU_LONG_PATH = 'L',
    GNU_LONG_TARGET = 'K',
    PAX_HEADER = 'x',
    PAX_GLOBAL_HEADER = 'g',
};

struct tar_header {
    char name[100];
    char mode[8];
    char owners[16];
    char size[12];
    char time[12];
    char checksum[8];
    char kind;
    char target[100];
    char magic[8];
    char owner_names_and_device[80];
    char prefix[155];
    char padding[12];
};

static int fail_as_damaged(void)
{
    return failure(EBADMSG, "it is no tar file, or a damaged one");
}

/* In octal, or in binary after a byte of 0x80. */
static uint64_t parse_field(const char *field, size_t size)
{
    char digits[sizeof(((struct tar_header *)0)->size) + 1] = {0};
    uint64_t value = 0;

    if ((uint8_t)field[0] != 0x80)
        return strtoull(memcpy(digits, field, size), NULL, 8);
    for (size_t i = 1; i < size; i++)
        value = value << 8 | (uint8_t)field[i];
    return value;
}

/* Returns 1, or 0 for the empty block at the end. */
static int read_header(struct tar_reader *tar, struct tar_header *header)
{
    uint64_t sum = 0;

    TRY(tar->read(tar->context, header, sizeof(*header)));
    uint64_t checksum = parse_field(header->checksum, sizeof(header->checksum));
    memset(header->checksum, 0, sizeof(header->checksum));
    for (size_t i = 0; i < sizeof(*header); i++)
        sum += ((const uint8_t *)header)[i];
    if (!sum)
        return 0;
    return sum + ' ' * sizeof(header->checksum) == checksum ? 1 : fail_as_damaged();
}

static size_t whole_blocks(size_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

/* `room` is a number of whole blocks. */
static int read_string(struct tar_reader *tar, uint64_t size, char *string, size_t room)
{
    if (size >= room)
        return failure(ENAMETOOLONG, "a member has too long a name");
    TRY(tar->read(tar->context, string, whole_blocks(size)));
    string[size] = '\0';
    return 0;
}

/* Each record is "LENGTH KEY=VALUE\n". */
static int read_pax(struct tar_reader *tar, uint64_t size)
{
    char records[MAX_PAX_SIZE];

    TRY(read_string(tar, size, records, sizeof(records)));
    for (char *record = records, *end; record < records + size; record = end) {
        char *key;
        size_t length = strtoul(record, &key, 10);

        if (length > (size_t)(records + size - record) || record + length <= key + 1 ||
            length >= PATH_MAX)
            return fail_as_damaged();
        end = record + length;
        end[-1] = '\0';
        if (starts_with(key, " path="))
            snprintf(tar->path, PATH_MAX, "%s", strchr(key, '=') + 1);
        if (starts_with(key, " linkpath="))
            snprintf(tar->target, PATH_MAX, "%s", strchr(key, '=') + 1);
        if (starts_with(key, " size="))
            tar->size = strtoull(strchr(key, '=') + 1, NULL, 10);
    }
    return 0;
}

/* Drops empty parts and dots. Returns how many are left, or -1 if it does not simply lead down. */
static int simplify_path(char *path)
{
    char *end = path;
    int count = 0;

    if (*path == '/')
        return -1;
    for (const char *part = path; *part;) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');

        if (length == 2 && starts_with(part, ".."))
            return -1;
        if (length > 1 || (length && *part != '.')) {
            if (count++)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
        part = next;
    }
    *end = '\0';
    return count;
}

/* A link may climb its own folders and then only go down: after a link, ".." leads anywhere. */
static bool stays_inside(struct tar_reader *tar)
{
    char *target = tar->target;
    int depth = simplify_path(tar->path);

    for (; tar->kind == TAR_SYMBOLIC_LINK && starts_with(target, "../"); target += strlen("../"))
        depth--;
    return depth >= (tar->kind != TAR_FOLDER) && simplify_path(target) >= 0;
}

static int take_member(struct tar_reader *tar, const struct tar_header *header, uint64_t size)
{
    bool has_prefix =
        strncmp(header->magic, "ustar", sizeof(header->magic)) == 0 && *header->prefix;
    AUTO_TEXT struct text name = {0};

    if (!*tar->path)
        snprintf(tar->path, PATH_MAX, "%.155s%s%.100s", has_prefix ? header->prefix : "",
                 has_prefix ? "/" : "", header->name);
    if (!*tar->target)
        snprintf(tar->target, PATH_MAX, "%.100s", header->target);
    tar->kind = (char)(header->kind ?: TAR_FILE);
    tar->size = tar->size ?: size;
    tar->is_executable = parse_field(header->mode, sizeof(header->mode)) & S_IXUSR;

    text_add_name(&name, tar->path);
    if (tar->kind != TAR_FOLDER && (tar->kind < TAR_FILE || tar->kind > TAR_SYMBOLIC_LINK))
        return failure(EBADMSG, "%s is no file, folder or link", text_string(&name));
    if (!stays_inside(tar))
        return failure(EBADMSG, "%s leads out of the folder", text_string(&name));
    return 1;
}

int tar_next(struct tar_reader *tar)
{
    struct tar_header header;
    int result;

    tar->path[0] = tar->target[0] = '\0';
    tar->size = 0;
    while ((result = read_header(tar, &header)) > 0) {
        uint64_t size = parse_field(header.size, sizeof(header.size));

        if (header.kind == GNU_LONG_PATH || header.kind == GNU_LONG_TARGET)
            TRY(read_string(tar, size, header.kind == GNU_LONG_PATH ? tar->path : tar->target,
                            PATH_MAX));
        else if (header.kind == PAX_HEADER || header.kind == PAX_GLOBAL_HEADER)
            TRY(read_pax(tar, size));
        else
            return take_member(tar, &header, size);
    }
    return result;
}

int tar_take_contents(struct tar_reader *tar, int fd)
{
    AUTO_FREE char *piece = TRY_MEMORY(mem_zeroed(1, PIECE_SIZE));

    for (uint64_t left = tar->size; left;) {
        size_t size = MIN(left, PIECE_SIZE);
        TRY(tar->read(tar->context, piece, whole_blocks(size)));
        TRY(file_write_all(fd, piece, size, "an unpacked file"));
        left -= size;
    }
    return 0;
}

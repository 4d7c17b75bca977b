/* Turns a jitdump into what stock perf can read: an ELF file and a mapping for each function. */
#include "base/file.h"
#include "format/attribution.h"
#include "format/encode.h"
#include "symbols/jit_dump.h"
#include "views/inject/copy.h"

#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

enum section_number {
    TEXT = 1,
    SYMBOLS,
    STRINGS,
    NOTE,
    SECTION_COUNT
};

/* One string table names the sections and then the function. */
#define SECTION_NAMES "\0.text\0.symtab\0.strtab\0.note.gnu.build-id"

/* The code and the strings follow. */
struct elf_start {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
    struct id_note {
        Elf64_Nhdr header;
        char owner[sizeof(ELF_NOTE_GNU)];
        uint8_t id[BUILD_ID_MAX_SIZE];
    } note;
    uint32_t padding;
};

static struct elf_start describe(uint16_t machine, const struct jit_code *code)
{
    const uint64_t text = sizeof(struct elf_start);
    const uint64_t note = offsetof(struct elf_start, note);
    const uint8_t order = BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
    struct elf_start elf = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = machine,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct elf_start, segments),
                   .e_shoff = offsetof(struct elf_start, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTION_COUNT,
                   .e_shstrndx = STRINGS},
        .segments = {{PT_LOAD, PF_R | PF_X, text, text, text, code->size, code->size, 1},
                     {PT_NOTE, PF_R, note, note, note, sizeof(elf.note), sizeof(elf.note), 4}},
        .note = {{sizeof(ELF_NOTE_GNU), BUILD_ID_MAX_SIZE, NT_GNU_BUILD_ID}, ELF_NOTE_GNU},
        .symbols[1] = {.st_name = sizeof(SECTION_NAMES),
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = TEXT,
                       .st_value = text,
                       .st_size = code->size},
    };
    elf.sections[TEXT] = (Elf64_Shdr){.sh_name = 1,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                      .sh_addr = text,
                                      .sh_offset = text,
                                      .sh_size = code->size};
    elf.sections[SYMBOLS] = (Elf64_Shdr){.sh_name = sizeof("\0.text"),
                                         .sh_type = SHT_SYMTAB,
                                         .sh_offset = offsetof(struct elf_start, symbols),
                                         .sh_size = sizeof(elf.symbols),
                                         .sh_link = STRINGS,
                                         .sh_info = 1,
                                         .sh_entsize = sizeof(Elf64_Sym)};
    elf.sections[STRINGS] = (Elf64_Shdr){.sh_name = sizeof("\0.text\0.symtab"),
                                         .sh_type = SHT_STRTAB,
                                         .sh_offset = text + code->size,
                                         .sh_size = sizeof(SECTION_NAMES) + strlen(code->name) + 1};
    elf.sections[NOTE] = (Elf64_Shdr){.sh_name = sizeof("\0.text\0.symtab\0.strtab"),
                                      .sh_type = SHT_NOTE,
                                      .sh_flags = SHF_ALLOC,
                                      .sh_addr = note,
                                      .sh_offset = note,
                                      .sh_size = sizeof(elf.note),
                                      .sh_addralign = 4};
    return elf;
}

/* The same code under another name gets another id, since caches go by it. */
static void set_build_id(uint8_t *id, const struct jit_dump *dump, const struct jit_code *code)
{
    uint64_t of_code = hash_bytes(dump->bytes + code->offset, code->size);
    uint64_t of_name = hash_bytes(code->name, strlen(code->name));
    const uint64_t words[] = {hash_mix(of_code, of_name), of_name, of_code};

    memcpy(id, words, BUILD_ID_MAX_SIZE);
}

static int write_elf(const char *path, const struct jit_dump *dump, const struct jit_code *code,
                     struct text *build_ids)
{
    CLEANUP(staged_file_release) struct staged_file file = {0};
    AUTO_TEXT struct text bytes = {0};
    struct elf_start start = describe(dump->machine, code);

    set_build_id(start.note.id, dump, code);
    encode_build_id(build_ids, PERF_RECORD_MISC_USER, path, start.note.id, BUILD_ID_MAX_SIZE);
    text_add_bytes(&bytes, &start, sizeof(start));
    text_add_bytes(&bytes, dump->bytes + code->offset, code->size);
    text_add_bytes(&bytes, SECTION_NAMES, sizeof(SECTION_NAMES));
    text_add_bytes(&bytes, code->name, strlen(code->name) + 1);
    TRY(text_status(&bytes));

    /* The folder is often /tmp, where a link under this name must not be followed. */
    unlink(path);
    TRY(staged_file_open(&file, path, 0600));
    TRY(file_write_all(file.fd, bytes.bytes, bytes.size, path));
    return staged_file_commit(&file);
}

static int add_mapping(struct writer *writer, const struct event *event,
                       const struct mmap_record *mmap, uint64_t time)
{
    const uint64_t after_time =
        PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    size_t words_after = (size_t)__builtin_popcountll(event->attr.sample_type & after_time);
    AUTO_TEXT struct text record = {0};

    encode_user_mmap(&record, event, mmap);
    TRY(text_status(&record));
    memcpy(record.bytes + record.size - (words_after + 1) * sizeof(time), &time, sizeof(time));
    return writer_add(writer, record.bytes, record.size);
}

static int convert(const struct jit_dump *dump, const struct mmap_record *marker,
                   const struct event *event, struct copy *copy)
{
    int folder_length = (int)(strrchr(marker->path, '/') - marker->path);
    uint32_t written = 0;
    char path[PATH_MAX];

    if (!dump->is_monotonic || !event || !event->attr.sample_id_all ||
        !event_is_timed_monotonically(event))
        return failure(EINVAL,
                       "the recording and %s are not both timed by CLOCK_MONOTONIC; record "
                       "with -k mono",
                       marker->path);

    vec_each(placement, &dump->placements) {
        const struct jit_code *code = &dump->codes.items[placement->code];
        const struct mmap_record mmap = {.pid = marker->pid,
                                         .tid = marker->tid,
                                         .start = placement->address,
                                         .size = code->size,
                                         .offset = sizeof(struct elf_start),
                                         .protection = PROT_READ | PROT_EXEC,
                                         .flags = MAP_SHARED,
                                         .path = path};

        if (snprintf(path, sizeof(path), "%.*s/jitted-%d-%" PRIu64 ".so", folder_length,
                     marker->path, marker->pid, code->index) >= PATH_MAX)
            return failure(ENAMETOOLONG, "the path of a jitdump file is too long");
        if (placement->code == written) {
            TRY(write_elf(path, dump, code, &copy->build_ids));
            written++;
        }
        TRY(add_mapping(&copy->writer, event, &mmap, placement->time));
    }
    return 0;
}

int jitted_files_observe(struct copy *copy, const struct record *record)
{
    AUTO(jit_dump) struct jit_dump *dump = NULL;
    struct mmap_record mmap;

    /* The new mappings come ahead of their times, which breaks the promise of a round. */
    if (record->type == RECORD_FINISHED_ROUND)
        return 1;
    if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
        return 0;
    TRY(mmap_record_parse(record, &mmap));

    /* A change of protection maps the runtime's memory again, which would hide its functions. */
    if (map_get(&copy->jit_pids, (uint32_t)mmap.pid) && strcmp(mmap.path, "//anon") == 0)
        return 1;
    if (!is_jit_dump_path(mmap.path))
        return 0;

    int result = jit_dump_open(mmap.path, &dump);
    if (result == -ENOMEM)
        return result;
    if (result < 0) {
        notify(copy->options->output.notifier, "%s; its functions are left as they were",
               failure_message());
        return 0;
    }
    TRY(convert(dump, &mmap, record_event(&copy->reader->header, record), copy));
    TRY(map_put(&copy->jit_pids, (uint32_t)mmap.pid, 1));
    return 1;
}

/*
 * One piece of code that samples fall in, and what is known of it: names, lines, inlined calls.
 *
 * Code is addressed by offset: the offset in the file, or the address itself in the kernel and in
 * a JIT map. Each kind of table is loaded when first asked for. Any thread may call these at any
 * time, and what they return is immutable and lives as long as the binary.
 *
 * A binary that is missing, damaged or not the one that ran has no names. That is no failure:
 * these functions fail only for want of memory.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"
#include "base/notify.h"

#include <sys/types.h>

enum binary_kind {
    BINARY_UNMAPPED,   /* stands for every address outside the mappings */
    BINARY_NONE,       /* nothing to read: [stack], [heap] and so on */
    BINARY_FILE,       /* an ELF file */
    BINARY_VDSO,       /* [vdso] */
    BINARY_JIT,        /* anonymous code; the path is that of its perf-PID.map */
    BINARY_JIT_DUMP,   /* a jit-PID.dump; offsets are those of the code in it */
    BINARY_KERNEL,     /* [kernel.kallsyms] */
    BINARY_MODULE,     /* offsets count from the start of its mapping */
    BINARY_KSYMBOL,    /* one function that the kernel generated; the path is its name */
    BINARY_INTERPRETED /* one function, as interpreted.h describes */
};

struct build_id {
    uint8_t size; /* 0 if unknown. Old recordings pad a shorter id with zeros to 20 bytes. */
    uint8_t bytes[20];
};

/* What tells a file without a build-id from another. Each member is 0 if unknown. */
struct identity {
    uint64_t device;
    uint64_t inode;
    uint32_t generation;
    uint32_t stamp; /* a hash of its size, modification time and fingerprint */
};

/* Tells a process from others with its pid. Times are by the recording's clock, and may be 0. */
struct jit_process {
    uint64_t pid;
    uint64_t born_at; /* its fork or exec, if that was recorded */
    uint64_t seen_at; /* its first mapping of generated code, or the fork that gave it some */
};

static inline bool jit_process_has_inherited(const struct jit_process *process)
{
    return process->born_at && process->seen_at == process->born_at;
}

/* What all of a recording's JIT files are judged by. Times are by CLOCK_REALTIME. */
struct jit_evidence {
    uid_t recording_owner;
    bool trusts_other_owners;

    uint64_t earliest_clock_start; /* a bound for clock_start that also holds for a copy, or 0 */
    uint64_t booted_at;            /* 0 unless the recording seems to be from this boot */
    bool is_dated;                 /* the first is proved, and not only likely */
    bool is_original;              /* the file was made before the recording began */

    bool is_from_this_boot; /* else the rest is unknown */
    uint64_t clock_start;   /* when the recording's clock showed 0 */
    uint64_t clock_error;
    uint64_t created_at;  /* after the next for a copy that kept its time */
    uint64_t finished_at; /* UINT64_MAX while it goes on */
};

/* What the recording says about a binary. */
struct binary_spec {
    enum binary_kind kind;
    const char *path;
    const char *short_name; /* as `report` prints it */
    struct build_id build_id;
    uint64_t size; /* of a module's or a ksymbol's mapping */

    /* Where a module, or a kernel symbol such as _text, was while recording. It may be 0. */
    const char *anchor_symbol;
    uint64_t anchor_address;

    struct identity identity;
    uint32_t fingerprint;       /* goes with a build-id; see fingerprint.h */
    uint64_t member_start;      /* of the ELF file in its container. Offsets count from there. */
    struct jit_process process; /* of a JIT's map or dump */
    const char *source_file; /* of an interpreted function; binary_new() takes it from the path */
    bool is_shown_by_name;   /* a module that the table of build-ids lacks, as in perf */
};

/* As `script` prints it. */
static inline const char *binary_spec_label(const struct binary_spec *spec)
{
    return spec->is_shown_by_name ? spec->short_name : spec->path;
}

/* Shared by all binaries of a session, and outlives them. */
struct symbol_options {
    bool keep_mangled;    /* --no-demangle */
    bool show_parameters; /* -v */
    bool ignores_vmlinux;
    bool shows_kernel_path; /* see binary_take_file_path() */
    const char *vmlinux;    /* this and the next three are NULL unless the user names them */
    const char *kallsyms;
    const char *symfs;
    const char *symbol_dir;
    struct held_files *held; /* if not NULL, it stands in for the store, and no cache is written */

    /* The session fills in the rest. */
    const char *recording_path;          /* NULL while recording, when no server is waited for */
    const char *recorded_kernel_release; /* NULL or "" if unknown */
    const struct notifier *notifier;
    struct cursor attachments; /* the files inside the recording */
    const struct intern_table *attachment_index;
    uint64_t recorded_by; /* when the recorder had finished, by CLOCK_REALTIME, or 0 */
    uint64_t exited_at;   /* the command that it ran, by the recording's clock, or 0 */
    struct jit_evidence jit_evidence;
};

struct symbol {
    const char *name; /* demangled */
    uint64_t start;   /* an offset */
    uint64_t size;
    uint8_t elf_binding; /* STB_* */
    bool is_function;    /* known only in ELF files */

    /* If identical functions were folded into this one: the name of each, and then NULL. */
    const char *const *folded_names;
};

struct source_frame {
    const char *function; /* demangled; NULL if unknown */
    const char *file;     /* with its folder; NULL if unknown */
    uint32_t line;        /* the line being run, which in an outer frame is that of the call */
};

/*
 * The functions at one offset, innermost first. There is at least one. The last is the function
 * that was compiled, under its symbol's name, and all others were inlined.
 */
struct source_stack {
    uint32_t count;
    struct source_frame frames[];
};

struct binary;

/* Copies the spec, and opens nothing yet. */
MUST_CHECK int binary_new(const struct binary_spec *spec, const struct symbol_options *options,
                          struct binary **binary);
void binary_free(struct binary *binary);
DEFINE_AUTO(binary)

const struct binary_spec *binary_spec(const struct binary *binary);

static inline bool binary_is_jit(const struct binary *binary)
{
    return binary_spec(binary)->kind == BINARY_JIT || binary_spec(binary)->kind == BINARY_JIT_DUMP;
}

/*
 * Drops the tables, to be loaded again when asked for. All that it has returned is freed, except
 * for names with `keeps_names`. No other thread may be using the binary.
 */
MUST_CHECK int binary_unload(struct binary *binary, bool keeps_names);

/* For tables that are yet to be loaded. No other thread may be using the binary. */
void binary_set_build_id(struct binary *binary, const struct build_id *build_id);

/*
 * If the path is a label such as [kernel.kallsyms] and a file is found for it, the file's path
 * takes its place. No other thread may be using the binary.
 */
MUST_CHECK int binary_take_file_path(struct binary *binary);

/* Yields true for the first caller alone. */
bool binary_claim_preloading(struct binary *binary);

/* Yields NULL if no symbol covers the offset, and the same pointer for all offsets of one. */
MUST_CHECK int binary_find_symbol(struct binary *binary, uint64_t offset,
                                  const struct symbol **symbol);

/* The same by an ELF file's link address, which reaches .bss too. `distance` is from its start. */
MUST_CHECK int binary_find_linked_symbol(struct binary *binary, uint64_t address,
                                         const struct symbol **symbol, uint64_t *distance);

/* The first or the last frame of an offset. Asking again takes no more memory. */
MUST_CHECK int binary_find_line(struct binary *binary, uint64_t offset, bool is_innermost,
                                struct source_frame *frame);

/* Callers keep the result: asking twice does the work, and takes the memory, twice. */
MUST_CHECK int binary_find_source(struct binary *binary, uint64_t offset,
                                  const struct source_stack **source);

/* Yields false for all but an ELF file of that class. */
MUST_CHECK int binary_is_32_bit(struct binary *binary, bool *is_32_bit);

/* The address that the linker gave to an offset; the offset itself if that is not known. */
MUST_CHECK int binary_link_address(struct binary *binary, uint64_t offset, uint64_t *address);

/* Returns 1 if the segment at or below a link address puts that offset there, were it so long. */
MUST_CHECK int binary_loads_at(struct binary *binary, uint64_t offset, uint64_t address);

/* Copies up to `size` bytes, at most INT_MAX. Returns how many, which is 0 if they cannot be had.
 */
MUST_CHECK int binary_read_code(struct binary *binary, uint64_t offset, uint8_t *bytes,
                                size_t size);

/* Reads the id of an ELF file, for a recorder. Its size is 0 if the file has none. */
MUST_CHECK int build_id_of_file(const char *path, struct build_id *build_id);
MUST_CHECK int build_id_of_running_kernel(struct build_id *build_id);
MUST_CHECK int build_id_of_running_vdso(struct build_id *build_id);

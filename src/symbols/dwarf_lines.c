/* One unit's table of lines, without those of code that the linker discarded. */
#include "symbols/sources_internal.h"

#include "base/leb128.h"
#include "base/sorted.h"
#include "symbols/elf_file.h"

#include <dwarf.h>

struct line_row {
    uint64_t address;
    struct dwarf_line line;
};

struct line_file {
    const char *name; /* may be NULL */
    uint64_t folder;
    char *path; /* NULL until it is needed */
};

typedef VEC(struct line_file) line_files;

struct line_table {
    const char *unit_folder; /* may be NULL */
    line_files folders;
    line_files files;
    VEC(struct line_row) rows;
    VEC(size_t) first_rows;        /* of each sequence, and then the number of rows */
    struct symbol_table sequences; /* `name` is an index in `first_rows` */
};

/* A line program, and the machine that runs it. */
struct line_program {
    const struct dwarf_file *file;
    struct line_table *table;
    struct cursor code;
    uint8_t quantum;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts; /* from opcode 1 on */
    struct line_row row;
    struct symbol_builder sequences;

    dwarf_statements *statements; /* or NULL */
    size_t first_statement;       /* of the sequence at hand */
    uint64_t column;
    bool is_statement;
    bool starts_as_statement;
};

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    vec_each(file, &table->files)
        free(file->path);
    vec_release(&table->folders);
    vec_release(&table->files);
    vec_release(&table->rows);
    vec_release(&table->first_rows);
    symbol_table_release(&table->sequences);
    free(table);
}

/* Before DWARF 5 both lists count from 1, and folder 0 is the unit's. */
static int read_old_lists(struct line_table *table, struct cursor *header)
{
    TRY(vec_push(&table->folders, (struct line_file){table->unit_folder}));
    for (const char *name; *(name = cursor_string(header));)
        TRY(vec_push(&table->folders, (struct line_file){name}));

    TRY(vec_push(&table->files, (struct line_file){0}));
    for (const char *name; *(name = cursor_string(header));) {
        uint64_t folder = cursor_uleb128(header);

        cursor_uleb128(header); /* its age */
        cursor_uleb128(header); /* its size */
        TRY(vec_push(&table->files, (struct line_file){name, folder}));
    }
    return 0;
}

static int read_list(const struct dwarf_unit *unit, struct cursor *header, line_files *list)
{
    unsigned field_count = cursor_u8(header);
    struct cursor format = *header;

    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb128(header);
    for (uint64_t left = cursor_uleb128(header); left && left <= cursor_left(header); left--) {
        struct line_file file = {0};
        struct cursor fields = format;

        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb128(&fields);
            struct dwarf_value value = dwarf_take_value(unit, cursor_uleb128(&fields), header);

            if (content == DW_LNCT_path)
                file.name = dwarf_value_string(unit, value);
            if (content == DW_LNCT_directory_index)
                file.folder = value.number;
        }
        TRY(vec_push(list, file));
    }
    return 0;
}

/* Leaves no code to run if the header is damaged. */
static int read_header(struct line_program *program, const struct die *root)
{
    struct dwarf_unit unit = *root->unit; /* for forms, with this header's size of offsets */
    const struct dwarf_sections *sections = &program->file->sections;
    struct cursor section = cursor_at(sections->of[DEBUG_LINE], die_number(root, AT_STMT_LIST));

    if (!dwarf_load(sections, DEBUG_LINE, section, DWARF_MAX_LENGTH_SIZE))
        return 0;
    struct cursor rest = dwarf_take_contribution(&section, &unit.offset_size);
    if (!dwarf_load(sections, DEBUG_LINE, rest, SIZE_MAX))
        return 0;

    uint16_t version = cursor_u16(&rest);
    cursor_take(&rest, version >= 5 ? 2 : 0); /* the sizes of addresses and of segments */
    struct cursor header = cursor_split(&rest, cursor_unsigned(&rest, unit.offset_size));
    program->quantum = cursor_u8(&header);
    cursor_take(&header, version >= 4); /* operations per instruction */
    program->is_statement = program->starts_as_statement = cursor_u8(&header);
    program->line_base = (int8_t)cursor_u8(&header);
    program->line_range = cursor_u8(&header);
    program->opcode_base = cursor_u8(&header);
    program->operand_counts = cursor_take(&header, (uint64_t)program->opcode_base - 1);
    if (version >= 5) {
        TRY(read_list(&unit, &header, &program->table->folders));
        TRY(read_list(&unit, &header, &program->table->files));
    } else {
        TRY(read_old_lists(program->table, &header));
    }
    if (!header.overrun && program->line_range && version >= 2 && version <= 5)
        program->code = rest;
    return 0;
}

static int add_statement(struct line_program *program)
{
    dwarf_statements *statements = program->statements;
    struct dwarf_statement statement = {program->row.address, program->row.line, program->column};

    if (statements->count > program->first_statement &&
        !memcmp(&vec_last(statements)->line, &statement.line, sizeof(statement.line)))
        return 0;
    return vec_push(statements, statement);
}

/* Of the rows at one address the last counts, and one that changes nothing is not needed. */
static int add_row(struct line_program *program)
{
    struct line_table *table = program->table;

    if (program->statements && program->is_statement)
        TRY(add_statement(program));
    if (table->rows.count > *vec_last(&table->first_rows)) {
        struct line_row *last = vec_last(&table->rows);

        if (last->address == program->row.address)
            last->line = program->row.line;
        if (memcmp(&last->line, &program->row.line, sizeof(last->line)) == 0)
            return 0;
    }
    return vec_push(&table->rows, program->row);
}

static int end_sequence(struct line_program *program)
{
    struct line_table *table = program->table;
    size_t first = *vec_last(&table->first_rows);
    uint64_t start = first < table->rows.count ? table->rows.items[first].address : 0;
    uint64_t end = program->row.address;

    program->row = (struct line_row){.line = {1, 1}};
    program->is_statement = program->starts_as_statement;
    program->column = 0;

    bool is_live = dwarf_range_is_live(program->file, start, end);
    if (program->statements)
        program->first_statement = program->statements->count =
            is_live ? program->statements->count : program->first_statement;
    if (!is_live) {
        table->rows.count = first;
        return 0;
    }
    TRY(symbol_builder_add_range(&program->sequences, start, end - start,
                                 table->first_rows.count - 1));
    return vec_push(&table->first_rows, table->rows.count);
}

static int run_extended(struct line_program *program)
{
    struct cursor instruction = cursor_split(&program->code, cursor_uleb128(&program->code));
    uint8_t opcode = cursor_u8(&instruction);

    if (opcode == DW_LNE_set_address)
        program->row.address = cursor_unsigned(&instruction, cursor_left(&instruction));
    return opcode == DW_LNE_end_sequence ? end_sequence(program) : 0;
}

static int run_instruction(struct line_program *program)
{
    struct cursor *code = &program->code;
    struct line_row *row = &program->row;
    unsigned opcode = cursor_u8(code);

    if (opcode >= program->opcode_base) {
        unsigned step = opcode - program->opcode_base;

        row->address += (uint64_t)(step / program->line_range) * program->quantum;
        row->line.number += (uint32_t)program->line_base + step % program->line_range;
        return add_row(program);
    }
    switch (opcode) {
    case 0:
        return run_extended(program);
    case DW_LNS_copy:
        return add_row(program);
    case DW_LNS_advance_pc:
        row->address += cursor_uleb128(code) * program->quantum;
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            (uint64_t)((UINT8_MAX - program->opcode_base) / program->line_range) * program->quantum;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(code);
        break;
    case DW_LNS_advance_line:
        row->line.number += (uint32_t)cursor_sleb128(code);
        break;
    case DW_LNS_set_file:
        row->line.file = (uint32_t)cursor_uleb128(code);
        break;
    case DW_LNS_set_column:
        program->column = cursor_uleb128(code);
        break;
    case DW_LNS_negate_stmt:
        program->is_statement = !program->is_statement;
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_uleb128(code);
    }
    return 0;
}

static void line_program_release(struct line_program *program)
{
    line_table_free(program->table);
    symbol_builder_release(&program->sequences);
}

int line_table_read(const struct dwarf_file *file, const struct die *root,
                    struct line_table **table, dwarf_statements *statements)
{
    CLEANUP(line_program_release)
    struct line_program program = {file, .row.line = {1, 1}, .statements = statements};

    program.table = TRY_MEMORY(mem_new(struct line_table));
    program.table->unit_folder = die_string(root, AT_COMP_DIR);
    TRY(vec_push(&program.table->first_rows, 0));
    if (die_has(root, AT_STMT_LIST))
        TRY(read_header(&program, root));
    while (cursor_left(&program.code))
        TRY(run_instruction(&program));
    TRY(symbol_builder_finish(&program.sequences, &program.table->sequences));
    *table = TAKE(program.table);
    return 0;
}

static struct dwarf_line find_in_sequence(const struct line_table *table, size_t sequence,
                                          uint64_t address)
{
    size_t first = table->first_rows.items[sequence];
    size_t next = table->first_rows.items[sequence + 1];
    size_t end = BISECT(i, first + 1, next, table->rows.items[i].address <= address);

    return table->rows.items[end - 1].line;
}

int line_table_find(const struct line_table *table, uint64_t address, struct dwarf_line *line)
{
    int count = 0;

    for (const struct symbol_entry *sequence = symbol_table_find(&table->sequences, address);
         sequence; sequence = symbol_table_find_next(&table->sequences, sequence, address)) {
        struct dwarf_line found = find_in_sequence(table, sequence->name, address);

        if (count++ && memcmp(&found, line, sizeof(found)) != 0)
            return -1;
        *line = found;
    }
    return count;
}

static char *join_path(const struct line_table *table, const struct line_file *file)
{
    bool has_folder = file->name[0] != '/' && file->folder < table->folders.count;
    const char *folder = has_folder ? table->folders.items[file->folder].name ?: "" : "";
    const char *root = table->unit_folder ?: "";

    /* The unit's folder may be relative, and is then also one of the list. */
    if (file->name[0] == '/' || folder[0] == '/' ||
        (starts_with(folder, root) && strchr("/", folder[strlen(root)])))
        root = "";
    return mem_printf("%s%s%s%s%s", root, root[0] ? "/" : "", folder, folder[0] ? "/" : "",
                      file->name);
}

int line_table_path(struct line_table *table, uint64_t file, const char **path)
{
    *path = NULL;
    if (file >= table->files.count || !table->files.items[file].name)
        return 0;

    struct line_file *entry = &table->files.items[file];
    if (!entry->path)
        entry->path = TRY_MEMORY(join_path(table, entry));
    *path = entry->path;
    return 0;
}

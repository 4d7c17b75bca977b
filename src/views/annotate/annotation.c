#include "views/annotate/annotation.h"

#include "format/architecture.h"
#include "views/annotate/program.h"
#include "views/source_files.h"

#include <elf.h>
#include <inttypes.h>

enum {
    TAB_WIDTH = 4
};

struct annotator {
    struct session *session;
    struct annotate_options options;
    unsigned machine; /* EM_* */
    struct disassembler *disassembler;
    struct map programs; /* by binary */
    struct source_cache sources;
};

struct builder {
    struct annotator *annotator;
    struct annotation *annotation;
    const struct program *program;
    struct function_bytes code;
    struct map costs;   /* by offset */
    struct map targets; /* 1 at each offset that is jumped to */
    struct map lines;   /* by offset: 1 + the index of the instruction's line */
    struct map noted;   /* 1 for each source file that has a note */
    struct source_frame place;
    size_t first_heading; /* the lines from here to the next instruction head the current run */
    struct text text;
};

int annotator_new(struct session *session, const struct annotate_options *options,
                  struct annotator **result)
{
    AUTO(annotator) struct annotator *annotator = TRY_MEMORY(mem_new(struct annotator));
    const char *architecture = header_string(session_header(session), FEATURE_ARCH);

    *annotator = (struct annotator){session, *options, elf_machine_named(architecture)};
    if (annotator->machine == EM_NONE)
        return failure(ENOTSUP, "perk disassembles x86 and arm64 code, and this recording is of %s",
                       architecture);
    TRY(disassembler_new(options->is_intel, &annotator->disassembler));
    *result = TAKE(annotator);
    return 0;
}

void annotator_free(struct annotator *annotator)
{
    map_each(slot, &annotator->programs)
        program_free((struct program *)(uintptr_t)slot->value);
    map_release(&annotator->programs);
    source_cache_release(&annotator->sources);
    disassembler_free(annotator->disassembler);
    free(annotator);
}

void annotation_free(struct annotation *annotation)
{
    vec_release(&annotation->lines);
    vec_release(&annotation->notes);
    arena_release(&annotation->arena);
    free(annotation);
}

static void builder_release(struct builder *builder)
{
    map_release(&builder->costs);
    map_release(&builder->targets);
    map_release(&builder->lines);
    map_release(&builder->noted);
    text_release(&builder->text);
}

static int find_program(struct annotator *annotator, struct binary *binary,
                        const struct program **found)
{
    AUTO(program) struct program *program = NULL;

    if ((*found = map_get_pointer(&annotator->programs, (uintptr_t)binary)))
        return 0;
    TRY(program_open(annotator->session, annotator->machine, binary, &program));
    TRY(map_put_pointer(&annotator->programs, (uintptr_t)binary, program));
    *found = TAKE(program);
    return 0;
}

static struct weight *new_costs(struct annotation *annotation)
{
    return arena_array(&annotation->arena, annotation->event_count, sizeof(struct weight));
}

static int count_row(struct builder *builder, const struct annotation_request *request,
                     const struct profile_row *row)
{
    uint64_t offset = row->location->key.offset - request->symbol->start;
    const struct symbol *symbol;

    if (row->location->key.binary != request->binary || offset >= request->symbol->size)
        return 0;
    const struct section_event *member = section_member_of(request->section, row);
    TRY(location_symbol(row->location, &symbol));
    if (!member || symbol != request->symbol)
        return 0;

    struct weight *costs =
        TRY_MEMORY(map_get_pointer(&builder->costs, offset) ?: new_costs(builder->annotation));
    weight_add(&costs[member - request->section->events.items], row_weight(row));
    return map_put_pointer(&builder->costs, offset, costs);
}

/* Moves the builder's text into the annotation. */
static const char *keep_text(struct builder *builder)
{
    const char *kept = arena_strdup(&builder->annotation->arena, text_string(&builder->text));

    builder->text.size = 0;
    return text_status(&builder->text) < 0 ? NULL : kept;
}

static int add_line(struct builder *builder, struct annotation_line line)
{
    line.text = keep_text(builder);
    line.costs = new_costs(builder->annotation);
    line.file = builder->place.file;
    line.line_number = builder->place.line;
    if (line.kind != LINE_INSTRUCTION)
        line.target_line = NO_LINE;
    return line.text && line.costs ? vec_push(&builder->annotation->lines, line) : -ENOMEM;
}

static char *path_of_source(const struct annotate_options *options, const char *path)
{
    if (!options->prefix || path[0] != '/')
        return mem_strdup(path);
    for (uint64_t i = 0; i < options->prefix_strip && strchr(path + 1, '/'); i++)
        path = strchr(path + 1, '/');
    return mem_printf("%s%s", options->prefix, path);
}

/* Yields NULL, and leaves a note, if the file is missing or may not be the one that was compiled.
 */
static int find_source_text(struct builder *builder, const char **code)
{
    const struct annotate_options *options = &builder->annotator->options;
    AUTO_FREE char *path = TRY_MEMORY(path_of_source(options, builder->place.file));
    uint64_t built_by = builder->program->built_by;
    const struct source_file *file;

    *code = NULL;
    TRY(source_cache_get(&builder->annotator->sources, path, &file));
    bool is_newer = built_by && file->modified > built_by && !options->trusts_source;
    if (!is_newer && builder->place.line <= file->lines.count) {
        *code = file->lines.items[builder->place.line - 1];
        return 0;
    }
    if (map_get(&builder->noted, (uintptr_t)file))
        return 0;

    text_add_name(&builder->text, path);
    if (file->error)
        text_printf(&builder->text, " is not shown: %s", strerror(file->error));
    else if (is_newer)
        text_add(&builder->text,
                 " is not shown: it is newer than the binary; --trust-source shows it");
    else
        text_add(&builder->text, " is shorter than the file that was compiled");

    const char *note = TRY_MEMORY(keep_text(builder));
    TRY(vec_push(&builder->annotation->notes, note));
    return map_put(&builder->noted, (uintptr_t)file, 1);
}

static int add_source_text(struct text *text, const char *code)
{
    AUTO_FREE char *copy = TRY_MEMORY(mem_strdup(code));

    for (char *rest = copy; rest;) {
        text_add_name(text, strsep(&rest, "\t"));
        if (rest)
            text_add_repeated(text, ' ', TAB_WIDTH - text->size % TAB_WIDTH);
    }
    return 0;
}

static bool are_same(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static int add_place_line(struct builder *builder)
{
    const struct source_frame *place = &builder->place;

    if (place->function) {
        text_add_name(&builder->text, place->function);
        text_add(&builder->text, "(): ");
    }
    text_add_name(&builder->text, place->file ? basename(place->file) : "no source line");
    if (place->file)
        text_printf(&builder->text, ":%u", place->line);
    return add_line(builder, (struct annotation_line){.kind = LINE_PLACE});
}

/* Starts a new run if the instruction at `offset` comes from another line than the last. */
static int follow_source(struct builder *builder, uint32_t offset)
{
    const struct annotation *annotation = builder->annotation;
    bool shows_inlines = session_options(builder->annotator->session)->inlines != INLINE_NEVER;
    struct source_frame last = builder->place;
    const struct source_frame *place = &builder->place;
    const char *code = NULL;

    TRY(binary_find_line(annotation->binary, annotation->symbol->start + offset, shows_inlines,
                         &builder->place));
    if (!place->line || !place->file)
        builder->place = (struct source_frame){0};

    bool has_moved = !are_same(last.file, place->file) || !are_same(last.function, place->function);
    if (builder->annotator->options.hides_source || (!has_moved && last.line == place->line))
        return 0;

    builder->first_heading = builder->annotation->lines.count;
    if (place->file)
        TRY(find_source_text(builder, &code));
    if (has_moved || !code)
        TRY(add_place_line(builder));
    if (!code)
        return 0;
    TRY(add_source_text(&builder->text, code));
    return add_line(builder, (struct annotation_line){.kind = LINE_SOURCE});
}

/* Until jumps are linked, `target_line` holds an offset. */
static int name_target(struct builder *builder, const struct disassembled *instruction,
                       struct annotation_line *line)
{
    uint64_t offset = instruction->target - builder->code.address;
    bool is_inside = offset < builder->code.size;
    const struct symbol *symbol = NULL;

    if (instruction->reference == REFERS_TO_DATA)
        text_add(&builder->text,
                 builder->code.machine == EM_AARCH64 ? "        // " : "        # ");
    text_add_hex(&builder->text, instruction->target, 0);
    if (is_inside)
        text_add_reference(&builder->text, builder->annotation->symbol->name, offset);
    else
        TRY(program_name_address(builder->program, &builder->code, instruction->target,
                                 &builder->text, &symbol));

    bool is_direct = instruction->reference == REFERS_TO_CODE;
    if (line->flow != FLOW_NEXT &&
        (is_direct || map_get(&builder->program->slots, instruction->target)))
        line->callee = symbol;
    if (!is_inside || !is_direct)
        return 0;
    line->target_line = offset;
    return map_put(&builder->targets, offset, 1);
}

/* After bytes that are no instruction, only a sample or a jump shows where the next one starts. */
static uint32_t measure_gap(const struct builder *builder, uint32_t offset)
{
    uint32_t end = offset + 1;

    while (end < builder->code.size && !map_get(&builder->costs, end) &&
           !map_get(&builder->targets, end))
        end++;
    return end - offset;
}

static int add_data_type(struct builder *builder, uint32_t offset)
{
    const struct annotation *annotation = builder->annotation;
    AUTO_TEXT struct text members = {0};
    struct data_place place;

    TRY(binary_find_access(annotation->binary, annotation->symbol->start + offset, &place));
    if (!place.type || place.type == &stack_operation_type)
        return 0;
    text_add(&builder->text, "        # data-type: ");
    text_add_name(&builder->text, place.type->name);
    text_printf(&builder->text, " +%#" PRIx64, place.offset);
    if (text_add_member_names(&members, &place))
        text_printf(&builder->text, " (%s)", text_string(&members));
    return text_status(&members);
}

static int add_instruction(struct builder *builder, uint32_t offset)
{
    struct function_bytes rest = builder->code;
    struct disassembled instruction;

    rest.bytes += offset;
    rest.size -= offset;
    rest.address += offset;
    TRY(disassemble(builder->annotator->disassembler, &rest, &instruction, &builder->text));

    struct annotation_line line = {
        .kind = LINE_INSTRUCTION,
        .address = rest.address,
        .offset = offset,
        .size = instruction.size ?: measure_gap(builder, offset),
        .flow = instruction.flow,
        .target_line = NO_LINE,
    };
    if (!instruction.size)
        text_printf(&builder->text, "(not decoded: %u byte%s)", line.size,
                    line.size > 1 ? "s" : "");
    if (instruction.reference != REFERS_TO_NOTHING)
        TRY(name_target(builder, &instruction, &line));
    if (builder->annotator->options.shows_types)
        TRY(add_data_type(builder, offset));
    TRY(add_line(builder, line));
    return map_put(&builder->lines, offset, builder->annotation->lines.count);
}

/* As in perf, a sample within an instruction counts for it: code may jump over a prefix. */
static void charge_last_line(struct builder *builder)
{
    struct annotation *annotation = builder->annotation;
    struct annotation_line *lines = annotation->lines.items;
    size_t last = annotation->lines.count - 1;

    for (uint32_t i = 0; i < lines[last].size; i++) {
        const struct weight *costs = map_get_pointer(&builder->costs, lines[last].offset + i);
        if (costs)
            annotation_add_costs(annotation, lines[last].costs, costs);
    }
    annotation_add_costs(annotation, annotation->totals, lines[last].costs);
    for (size_t i = builder->first_heading; lines[i].kind != LINE_INSTRUCTION; i++)
        annotation_add_costs(annotation, lines[i].costs, lines[last].costs);

    size_t hottest = annotation->hottest_line;
    if (lines[last].costs->period > (hottest == NO_LINE ? 0 : lines[hottest].costs->period))
        annotation->hottest_line = last;
}

static void link_jumps(const struct builder *builder)
{
    vec_each(line, &builder->annotation->lines) {
        if (line->target_line != NO_LINE)
            line->target_line = (size_t)map_get(&builder->lines, line->target_line) - 1;
        if (line->target_line != NO_LINE)
            builder->annotation->lines.items[line->target_line].is_jump_target = true;
    }
}

int annotation_build(struct annotator *annotator, const struct annotation_request *request,
                     struct annotation **result)
{
    AUTO(annotation) struct annotation *annotation = TRY_MEMORY(mem_new(struct annotation));
    CLEANUP(builder_release) struct builder builder = {annotator, annotation};

    *annotation = (struct annotation){.binary = request->binary,
                                      .symbol = request->symbol,
                                      .event_count = request->section->events.count,
                                      .hottest_line = NO_LINE};
    TRY(find_program(annotator, request->binary, &builder.program));
    TRY(program_read_function(builder.program, request->symbol, &annotation->arena, &builder.code));
    annotation->code = builder.code.bytes;
    annotation->totals = TRY_MEMORY(new_costs(annotation));

    for (size_t i = 0; i < request->row_count; i++)
        TRY(count_row(&builder, request, request->rows[i]));
    for (uint32_t offset = 0; offset < builder.code.size;
         offset += vec_last(&annotation->lines)->size) {
        TRY(follow_source(&builder, offset));
        TRY(add_instruction(&builder, offset));
        charge_last_line(&builder);
    }
    link_jumps(&builder);
    *result = TAKE(annotation);
    return 0;
}

int annotation_build_excerpt(struct annotator *annotator, struct binary *binary,
                             struct source_frame place, uint32_t context,
                             struct annotation **result)
{
    AUTO(annotation) struct annotation *annotation = TRY_MEMORY(mem_new(struct annotation));
    CLEANUP(builder_release) struct builder builder = {annotator, annotation, .place = place};
    const char *code;

    *annotation = (struct annotation){.binary = binary, .event_count = 1, .hottest_line = NO_LINE};
    TRY(find_program(annotator, binary, &builder.program));
    TRY(find_source_text(&builder, &code));

    size_t note_count = annotation->notes.count;
    builder.place.line -= MIN(context, place.line - 1);
    for (; code && builder.place.line <= (uint64_t)place.line + context; builder.place.line++) {
        TRY(find_source_text(&builder, &code));
        if (code) {
            TRY(add_source_text(&builder.text, code));
            TRY(add_line(&builder, (struct annotation_line){.kind = LINE_SOURCE}));
        }
    }
    annotation->notes.count = note_count; /* the file may end within the context */
    *result = TAKE(annotation);
    return 0;
}

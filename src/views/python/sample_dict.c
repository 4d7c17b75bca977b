#include "views/python/sample_dict.h"

#include "decode/flow.h"
#include "format/branch_entry.h"
#include "format/synthetic.h"
#include "machine/resolver.h"
#include "views/python/dict_template.h"
#include "views/script/fields.h"

#include <stdio.h>

enum {
    DATA_SOURCE_NUMBER_WIDTH = 17, /* these say where in a field of `script` perf's string is */
    FLAGS_INDENT = 2,
    REGISTERS_PREFIX_WIDTH = sizeof(" ABI:2 ") - 1,
};

/* What perf has where none was recorded: "not available" in each part. */
static const uint64_t NO_DATA_SOURCE = 0x1e05080021;

/* The entries of a call chain that one location stands for. */
struct known_frames {
    uint64_t address; /* that they have; other processes have the location elsewhere */
    uint32_t count;
    struct {
        PyObject *frame;
        PyObject *symbol; /* in the frame, or NULL */
    } items[];
};

enum remembered_kind {
    EVENT_NAMES,
    ATTRS,
    BUILD_IDS,
    DATA_SOURCES,
    FLAG_LETTERS,
    FLAG_WORDS,
    ZERO_COUNTS,
    REMEMBERED_KINDS,
};

struct sample_dicts {
    struct python *python;
    const struct session *session;
    PyObject *keys[KEY_COUNT];
    struct dict_template outer, inner;
    struct dict_template part, symbol; /* frames and branches */
    struct map frames;                 /* by location id, in the arena */
    struct arena arena;
    struct map remembered[REMEMBERED_KINDS];
};

int sample_dicts_new(struct python *python, const struct session *session,
                     struct sample_dicts **dicts)
{
#define SPELL(name) #name,
    static const char *const names[] = {DICT_KEYS(SPELL)};

    *dicts = TRY_MEMORY(mem_new(struct sample_dicts));
    (*dicts)->python = python;
    (*dicts)->session = session;
    for (size_t key = 0; key < KEY_COUNT; key++)
        if (!((*dicts)->keys[key] = python->PyUnicode_InternFromString(names[key])))
            return python_check(python, NULL);
    return 0;
}

/* Its objects last as long as the interpreter. */
void sample_dicts_free(struct sample_dicts *dicts)
{
    if (!dicts)
        return;
    for (size_t i = 0; i < REMEMBERED_KINDS; i++)
        map_release(&dicts->remembered[i]);
    map_release(&dicts->frames);
    arena_release(&dicts->arena);
    free(dicts);
}

struct dict_use dict_use_of(struct sample_dicts *dicts, PyObject *keys)
{
    struct dict_use use = {.only_reads = keys != dicts->python->none};

    for (size_t key = 0; key < KEY_COUNT; key++)
        use.reads[key] =
            !use.only_reads || dicts->python->PySequence_Contains(keys, dicts->keys[key]);
    return use;
}

/* Works out the value only if the handler may read it. */
#define OFFER(template, key, kind, value) \
    (use->reads[key] ? (void)DICT_ADD(template, key, kind, value) : (void)0)

/* Borrowed. Works out `object` once for each key. */
#define REMEMBERED(kind, key, object)                                       \
    ((PyObject *)map_get_pointer(&dicts->remembered[kind], (uint64_t)(key)) \
         ?: python_keep(dicts->python, &dicts->remembered[kind], (uint64_t)(key), object))

/* Looking up names fails only for want of memory. */
static bool succeeds(struct sample_dicts *dicts, int result)
{
    if (UNLIKELY(result < 0))
        dicts->python->PyErr_NoMemory();
    return result >= 0;
}

static const struct symbol *symbol_at(struct sample_dicts *dicts, struct location *location)
{
    const struct symbol *symbol;
    return succeeds(dicts, location_symbol(location, &symbol)) ? symbol : NULL;
}

/* The sample's own frame stands in after a failure. */
static struct frame frame_at(struct sample_dicts *dicts, const struct delivery *delivery,
                             uint64_t address)
{
    struct frame frame;
    return succeeds(dicts, resolve_in_any_mode(delivery, address, &frame)) ? frame : delivery->ip;
}

PyObject *event_name_object(struct python *python, const struct event *event)
{
    text_add_name(&python->text, event->name);
    return python_take_text(python, 0);
}

static PyObject *path_of(struct sample_dicts *dicts, const struct location *location)
{
    return python_name(dicts->python, binary_spec(location->key.binary)->path);
}

static PyObject *spell_build_id(struct python *python, const struct build_id *id)
{
    for (size_t i = 0; i < id->size; i++)
        text_printf(&python->text, "%02x", id->bytes[i]);
    return python_take_text(python, 0);
}

static PyObject *build_id_at(struct sample_dicts *dicts, const struct location *location)
{
    const struct build_id *id = &binary_spec(location->key.binary)->build_id;
    return REMEMBERED(BUILD_IDS, id, spell_build_id(dicts->python, id));
}

static PyObject *describe_frame(struct sample_dicts *dicts, const struct frame *frame,
                                const struct symbol *symbol, const struct source_frame *source)
{
    struct python *python = dicts->python;
    const struct location *location = frame->location;

    DICT_ADD(&dicts->part, KEY_ip, NUMBER, frame->address);
    if (symbol) {
        DICT_ADD(&dicts->symbol, KEY_start, NUMBER, symbol->start);
        DICT_ADD(&dicts->symbol, KEY_end, NUMBER, symbol->start + symbol->size);
        DICT_ADD(&dicts->symbol, KEY_binding, NUMBER, symbol->elf_binding);
        DICT_ADD(&dicts->symbol, KEY_name, SHARED,
                 python_name(python, source->function ?: symbol->name));
        DICT_ADD(&dicts->part, KEY_sym, FRESH,
                 dict_template_copy(dicts->python, dicts->keys, &dicts->symbol));
        DICT_ADD(&dicts->part, KEY_sym_off, NUMBER, location->key.offset - symbol->start);
    }
    if (symbol && source->file) {
        text_add_name(&python->text, basename(source->file));
        text_printf(&python->text, ":%u", source->line);
        DICT_ADD(&dicts->part, KEY_sym_srcline, FRESH, python_take_text(python, 0));
    }
    if (!location_is_unmapped(location))
        DICT_ADD(&dicts->part, KEY_dso, SHARED, path_of(dicts, location));
    return dict_template_copy(dicts->python, dicts->keys, &dicts->part);
}

static COLD int learn_frames(struct sample_dicts *dicts, const struct frame *frame,
                             struct known_frames **result)
{
    bool inlines = session_options(dicts->session)->inlines != INLINE_NEVER;
    struct location_frames frames;

    TRY(location_expand(frame->location, inlines ? FRAMES_INLINED : FRAMES_SYMBOL, &frames));
    struct known_frames *known = TRY_MEMORY(
        arena_alloc(&dicts->arena, sizeof(*known) + frames.count * sizeof(*known->items)));
    for (; known->count < frames.count; known->count++) {
        PyObject *dict =
            TRY_MEMORY(describe_frame(dicts, frame, frames.symbol, &frames.items[known->count]));
        known->items[known->count].frame = dict;
        known->items[known->count].symbol =
            dicts->python->PyDict_GetItem(dict, dicts->keys[KEY_sym]);
    }
    known->address = frame->address;
    *result = known;
    return map_put_pointer(&dicts->frames, frame->location_id, known);
}

PyObject *sample_callchain(struct sample_dicts *dicts, const struct delivery *delivery,
                           const struct dict_use *use)
{
    struct python *python = dicts->python;
    PyObject *list = python->PyList_New(0);

    for (size_t depth = 0; list && use->reads[KEY_callchain] && depth < delivery->stack.depth;
         depth++) {
        const struct frame *frame = &delivery->stack.frames[depth];
        struct known_frames *known = map_get_pointer(&dicts->frames, frame->location_id);
        if (UNLIKELY(!known) && !succeeds(dicts, learn_frames(dicts, frame, &known)))
            break;

        bool has_moved = use->reads[KEY_ip] && frame->address != known->address;
        for (uint32_t i = 0; i < known->count; i++) {
            if (use->only_reads && !has_moved) {
                python->PyList_Append(list, known->items[i].frame);
                continue;
            }
            PyObject *copy = python->PyDict_Copy(known->items[i].frame);
            if (has_moved)
                python_set(python, copy, dicts->keys[KEY_ip],
                           python->PyLong_FromUnsignedLongLong(frame->address));
            if (!use->only_reads && known->items[i].symbol)
                python_set(python, copy, dicts->keys[KEY_sym],
                           python->PyDict_Copy(known->items[i].symbol));
            python_append(python, list, copy);
        }
    }
    return list;
}

/* Leaves in the interpreter's text what a field of `script` prints. */
static void print_field(struct sample_dicts *dicts, field_printer *print,
                        const struct delivery *delivery)
{
    struct line_plan plan = {FIELD(INSN)};

    snprintf(plan.architecture, sizeof(plan.architecture), "%s",
             header_string(session_header(dicts->session), FEATURE_ARCH));
    if (print != print_instruction || machine_code_check_support(plan.architecture, "insn") == 0)
        succeeds(dicts, print(&(struct line){delivery, &delivery->ip, &plan,
                                             .output = &dicts->python->text}));
}

static PyObject *take_unpadded(struct python *python, size_t skipped)
{
    while (python->text.size && python->text.bytes[python->text.size - 1] == ' ')
        python->text.size--;
    return python_take_text(python, skipped);
}

static PyObject *spell_data_source(struct sample_dicts *dicts, uint64_t source)
{
    if (source == NO_DATA_SOURCE)
        source = (uint32_t)source; /* or the level would be missing twice */
    print_field(dicts, print_data_source, &(struct delivery){.sample.data_source = source});
    return take_unpadded(dicts->python, DATA_SOURCE_NUMBER_WIDTH);
}

static PyObject *spell_flag_words(struct sample_dicts *dicts, const struct delivery *delivery)
{
    unsigned flags = delivery->sample.flow.flags;
    struct text *text = &dicts->python->text;

    print_field(dicts, print_flags, delivery);
    if (flags == (BRANCH_TAKEN | BRANCH_TRACE_BEGIN) && !text->failed)
        memcpy(text->bytes + FLAGS_INDENT + strlen("tr strt "), "jmp", strlen("jmp"));
    return take_unpadded(dicts->python, FLAGS_INDENT);
}

static PyObject *spell_flag_letters(struct python *python, unsigned flags)
{
    for (const char *letter = "bcrosyiABExghDt"; *letter; letter++, flags >>= 1)
        if (flags & 1)
            text_add_char(&python->text, *letter);
    return python_take_text(python, 0);
}

static PyObject *spell_registers(struct sample_dicts *dicts, field_printer *print,
                                 const struct delivery *delivery)
{
    print_field(dicts, print, delivery);
    return python_take_text(dicts->python, REGISTERS_PREFIX_WIDTH);
}

PyObject *sample_instruction(struct sample_dicts *dicts, const struct delivery *delivery)
{
    print_field(dicts, print_instruction, delivery);
    return python_take_text(dicts->python, strlen(" insn:"));
}

PyObject *sample_source(struct sample_dicts *dicts, const struct delivery *delivery)
{
    struct python *python = dicts->python;
    const struct source_stack *source;

    if (!succeeds(dicts, location_source(delivery->ip.location, &source)))
        return NULL;
    if (!source->frames->file)
        return python_share(python, python->none);
    return python->Py_BuildValue("(OI)", python_name(python, source->frames->file),
                                 source->frames->line);
}

static PyObject *spell_function(struct sample_dicts *dicts, struct location *location)
{
    succeeds(dicts, place_add_function(&dicts->python->text, location, FIELD(SYMOFF)));
    return python_take_text(dicts->python, 0);
}

static PyObject *list_branches(struct sample_dicts *dicts, const struct delivery *delivery,
                               bool by_name)
{
    struct python *python = dicts->python;
    struct dict_template *part = &dicts->part;
    PyObject *list = python->PyList_New(0);

    for (size_t i = 0; i < delivery->sample.branch_count; i++) {
        struct sample_branch branch = delivery->sample.branches[i];
        struct location *from = frame_at(dicts, delivery, branch.from).location;
        struct location *to = frame_at(dicts, delivery, branch.to).location;
        long flags = (long)branch.flags;
        const char *verdict = flags & ENTRY_MISPREDICTED ? "M"
                              : flags & ENTRY_PREDICTED  ? "P"
                                                         : "-";

        if (by_name) {
            DICT_ADD(part, KEY_from, FRESH, spell_function(dicts, from));
            DICT_ADD(part, KEY_to, FRESH, spell_function(dicts, to));
            DICT_ADD(part, KEY_pred, SHARED, python_name(python, verdict));
            DICT_ADD(part, KEY_in_tx, SHARED, python_name(python, flags & ENTRY_IN_TX ? "X" : "-"));
            DICT_ADD(part, KEY_abort, SHARED, python_name(python, flags & ENTRY_ABORT ? "A" : "-"));
        } else {
            DICT_ADD(part, KEY_from, NUMBER, branch.from);
            DICT_ADD(part, KEY_to, NUMBER, branch.to);
            DICT_ADD(part, KEY_mispred, FRESH, python->PyBool_FromLong(flags & ENTRY_MISPREDICTED));
            DICT_ADD(part, KEY_predicted, FRESH, python->PyBool_FromLong(flags & ENTRY_PREDICTED));
            DICT_ADD(part, KEY_in_tx, FRESH, python->PyBool_FromLong(flags & ENTRY_IN_TX));
            DICT_ADD(part, KEY_abort, FRESH, python->PyBool_FromLong(flags & ENTRY_ABORT));
            DICT_ADD(part, KEY_cycles, NUMBER, branch_entry_cycles(branch.flags));
            DICT_ADD(part, KEY_from_dsoname, SHARED, path_of(dicts, from));
            DICT_ADD(part, KEY_to_dsoname, SHARED, path_of(dicts, to));
        }
        python_append(python, list, dict_template_copy(dicts->python, dicts->keys, part));
    }
    return list;
}

/* An event that reads no counter has one of zeros, unless it is in the format of a group. */
static PyObject *list_counts(struct sample_dicts *dicts, const struct sample *sample)
{
    struct python *python = dicts->python;
    const struct sample_counts *counts = &sample->counts;
    uint64_t format = sample->event->attr.read_format;
    const char *shape = format & READ_FORMAT_LOST ? "(KKK)" : "(KK)";
    PyObject *list = python->PyList_New(0);

    if (!counts->count && !(format & PERF_FORMAT_GROUP))
        python_append(
            python, list,
            python_share(python, REMEMBERED(ZERO_COUNTS, shape,
                                            python->Py_BuildValue(shape, 0ULL, 0ULL, 0ULL))));
    for (size_t i = 0; i < counts->count; i++) {
        const unaligned_u64 *words = counts->values + i * counts->stride;
        python_append(python, list,
                      python->Py_BuildValue(shape, counts->id_index ? words[counts->id_index] : 0,
                                            words[0], words[counts->lost_index]));
    }
    return list;
}

/* `first` is KEY_dso or KEY_addr_dso. */
static void offer_place(struct sample_dicts *dicts, struct dict_template *template,
                        const struct dict_use *use, const struct delivery *delivery,
                        struct frame frame, enum dict_key first)
{
#define KEY(name) (first + KEY_##name - KEY_dso)
    const struct location_key *key = &frame.location->key;
    const struct mapping *mapping = NULL;

    if (location_is_unmapped(frame.location))
        return;
    OFFER(template, KEY(dso), SHARED, path_of(dicts, frame.location));
    OFFER(template, KEY(dso_bid), SHARED, build_id_at(dicts, frame.location));
    if (memchr(&use->reads[KEY(dso_map_start)], true, KEY_symbol - KEY_dso_map_start) &&
        space_of(delivery->thread, key->cpumode))
        mapping = address_space_find(space_of(delivery->thread, key->cpumode), frame.address);
    if (mapping) {
        bool is_kernel = binary_spec(key->binary)->kind == BINARY_KERNEL;
        OFFER(template, KEY(dso_map_start), NUMBER, mapping->start);
        OFFER(template, KEY(dso_map_end), NUMBER, mapping->end);
        OFFER(template, KEY(map_pgoff), NUMBER, is_kernel ? 0 : mapping->offset);
    }
    const struct symbol *symbol = symbol_at(dicts, frame.location);
    if (symbol) {
        OFFER(template, KEY(symbol), SHARED, python_name(dicts->python, symbol->name));
        OFFER(template, KEY(symoff), NUMBER, key->offset - symbol->start);
    }
}

static uint64_t data_source_of(const struct sample *sample)
{
    return event_samples(sample->event, PERF_SAMPLE_DATA_SRC) || sample->event->is_synthesized
               ? sample->data_source
               : NO_DATA_SOURCE;
}

static unsigned instruction_latency(const struct sample *sample)
{
    return event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT)
               ? (uint16_t)(sample->weight >> 32)
               : 0;
}

static PyObject *inner_dict(struct sample_dicts *dicts, const struct delivery *delivery,
                            const struct dict_use *use)
{
    struct python *python = dicts->python;
    struct dict_template *inner = &dicts->inner;
    const struct sample *sample = &delivery->sample;
    const struct event *event = sample->event;
    uint64_t source = data_source_of(sample);
    unsigned flags = sample->flow.flags;

    OFFER(inner, KEY_id, NUMBER, sample->id);
    OFFER(inner, KEY_stream_id, NUMBER, sample->stream_id);
    OFFER(inner, KEY_pid, NUMBER, (uint32_t)sample->pid);
    OFFER(inner, KEY_tid, NUMBER, (uint32_t)sample->tid);
    OFFER(inner, KEY_cpu, NUMBER, (uint32_t)sample->cpu);
    OFFER(inner, KEY_ip, NUMBER, sample->ip);
    OFFER(inner, KEY_time, NUMBER, sample->time);
    OFFER(inner, KEY_period, NUMBER, sample->period);
    OFFER(inner, KEY_phys_addr, NUMBER, sample->physical_addr);
    OFFER(inner, KEY_addr, NUMBER, sample->addr);
    if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        OFFER(inner, KEY_time_enabled, NUMBER, sample->counts.time_enabled);
    if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        OFFER(inner, KEY_time_running, NUMBER, sample->counts.time_running);
    OFFER(inner, KEY_values, FRESH, list_counts(dicts, sample));
    OFFER(inner, KEY_weight, NUMBER, sample_weight(sample));
    OFFER(inner, KEY_ins_lat, NUMBER, instruction_latency(sample));
    OFFER(inner, KEY_transaction, NUMBER, sample->transaction);
    OFFER(inner, KEY_datasrc, NUMBER, source);
    OFFER(inner, KEY_datasrc_decode, SHARED,
          REMEMBERED(DATA_SOURCES, source, spell_data_source(dicts, source)));
    OFFER(inner, KEY_cpumode, NUMBER, sample_cpumode(sample));
    if (event_has_named_address(event)) {
        OFFER(inner, KEY_addr_correlates_sym, FRESH, python->PyBool_FromLong(true));
        offer_place(dicts, inner, use, delivery, frame_at(dicts, delivery, sample->addr),
                    KEY_addr_dso);
    }
    if (flags) {
        OFFER(inner, KEY_flags, SHARED,
              REMEMBERED(FLAG_LETTERS, flags, spell_flag_letters(python, flags)));
        OFFER(inner, KEY_flags_disp, SHARED,
              REMEMBERED(FLAG_WORDS, flags, spell_flag_words(dicts, delivery)));
    }
    if (sample->ipc_instructions && sample->ipc_cycles) {
        OFFER(inner, KEY_insn_cnt, NUMBER, sample->ipc_instructions);
        OFFER(inner, KEY_cyc_cnt, NUMBER, sample->ipc_cycles);
    }
    return dict_template_copy(dicts->python, dicts->keys, inner);
}

PyObject *sample_dict(struct sample_dicts *dicts, const struct delivery *delivery,
                      const struct dict_use *use, PyObject *callchain)
{
    struct python *python = dicts->python;
    struct dict_template *outer = &dicts->outer;
    const struct sample *sample = &delivery->sample;
    const struct event *event = sample->event;

    OFFER(outer, KEY_ev_name, SHARED,
          REMEMBERED(EVENT_NAMES, event->index, event_name_object(python, event)));
    OFFER(outer, KEY_attr, SHARED,
          REMEMBERED(ATTRS, event->index,
                     python->PyBytes_FromStringAndSize(event->stored_attr, event->attr.size)));
    OFFER(outer, KEY_sample, FRESH, inner_dict(dicts, delivery, use));
    OFFER(outer, KEY_raw_buf, FRESH,
          python->PyBytes_FromStringAndSize(sample->raw, sample->raw_size));
    OFFER(outer, KEY_comm, SHARED, python_name(python, delivery->thread->label->comm));
    offer_place(dicts, outer, use, delivery, delivery->ip, KEY_dso);
    OFFER(outer, KEY_callchain, FRESH,
          callchain ? TAKE(callchain) : sample_callchain(dicts, delivery, use));
    OFFER(outer, KEY_brstack, FRESH, list_branches(dicts, delivery, false));
    OFFER(outer, KEY_brstacksym, FRESH, list_branches(dicts, delivery, true));
    if (event_samples(event, PERF_SAMPLE_REGS_INTR))
        OFFER(outer, KEY_iregs, FRESH, spell_registers(dicts, print_interrupt_registers, delivery));
    if (event_samples(event, PERF_SAMPLE_REGS_USER))
        OFFER(outer, KEY_uregs, FRESH, spell_registers(dicts, print_user_registers, delivery));
    if (callchain)
        python->Py_DecRef(callchain);
    return dict_template_copy(dicts->python, dicts->keys, outer);
}

static PyObject *place_for_database(struct sample_dicts *dicts, struct frame frame)
{
    struct python *python = dicts->python;
    const struct location_key *key = &frame.location->key;
    const struct symbol unknown = {"unknown", key->offset};

    if (location_is_unmapped(frame.location))
        return python->Py_BuildValue("(LO)", frame.address, python->none);
    const struct symbol *symbol = symbol_at(dicts, frame.location) ?: &unknown;
    return python->Py_BuildValue("(L((OOO)(LLiO)L))", frame.address,
                                 python_name(python, binary_spec(key->binary)->short_name),
                                 path_of(dicts, frame.location), build_id_at(dicts, frame.location),
                                 symbol->start, symbol->start + symbol->size, symbol->elf_binding,
                                 python_name(python, symbol->name), key->offset - symbol->start);
}

PyObject *sample_for_database(struct sample_dicts *dicts, const struct delivery *delivery,
                              const struct dict_use *use)
{
    struct python *python = dicts->python;
    const struct sample *sample = &delivery->sample;
    PyObject *stack = python->PyList_New(0);

    for (size_t i = delivery->stack.depth; use->reads[KEY_callchain] && i-- > 0;)
        python_append(python, stack, place_for_database(dicts, delivery->stack.frames[i]));
    return python->Py_BuildValue(
        "(IiiLi(LLLLL)(LL)(LLI)IINNNN)", sample->event->index, sample->pid, sample->tid,
        sample->time, sample->cpu, sample->addr, sample->period, sample_weight(sample),
        sample->transaction, data_source_of(sample), sample->ipc_instructions, sample->ipc_cycles,
        sample->id, sample->stream_id, instruction_latency(sample), sample->flow.flags,
        sample->flow.instruction_length, place_for_database(dicts, delivery->ip),
        event_has_named_address(sample->event)
            ? place_for_database(dicts, frame_at(dicts, delivery, sample->addr))
            : python_share(python, python->none),
        stack, python->PyBytes_FromStringAndSize(sample->raw, sample->raw_size));
}

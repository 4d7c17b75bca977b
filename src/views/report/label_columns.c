/* The keys of samples, branches and memory accesses, with perf's texts, widths and orders. */
#include "base/clock.h"
#include "format/data_source.h"
#include "format/feature_text.h"
#include "profile/faults.h"
#include "views/report/layout.h"

#include <inttypes.h>

#define SIGN_BIT (UINT64_C(1) << 63)

enum {
    ONE_LEVEL_WIDTH = 39
};

static struct location *location_of(const struct draft *draft, enum trait trait)
{
    return profile_location(draft->labeler->profile, draft->row, trait);
}

/* The kernel's addresses come first. */
static uint64_t rank_of_address(uint64_t address)
{
    return address ^ SIGN_BIT;
}

static void add_level(struct draft *draft, char level)
{
    const char mark[LEVEL_WIDTH] = {'[', level, ']', ' '};
    text_add_bytes(draft->text, mark, sizeof(mark));
}

static void add_address(struct draft *draft, uint64_t address)
{
    /* As "%#.16x" does, but there may be one for each sample. */
    text_add(draft->text, address ? "0x" : "");
    text_add_repeated(draft->text, '0', (size_t)__builtin_clzll(address | 1) / 4);
    text_add_hex(draft->text, address, 0);
    draft->label.width = LEVEL_WIDTH + ADDRESS_WIDTH;
}

static int describe_parent(struct draft *draft)
{
    const struct symbol *parent;

    TRY(labeler_find_parent(draft->labeler, draft->row, &parent));
    text_add(draft->text, parent ? parent->name : "[other]");
    draft->label.is_missing = !parent;
    return 0;
}

static int describe_trace(struct draft *draft)
{
    uint32_t id = (uint32_t)draft_trait(draft, TRAIT_TRACE);
    text_add(draft->text, intern_at(&draft->labeler->profile->strings, id));
    return 0;
}

/* Shorter texts come first, which puts numbers in their order. */
static int describe_field(struct draft *draft)
{
    uint32_t id = (uint32_t)draft_trait(draft, TRAIT_FIELDS);
    const char *fields = intern_at(&draft->labeler->profile->strings, id);

    text_add(draft->text, trace_chosen_field(fields, (unsigned)(draft->column - field_columns)));
    draft->label.rank = draft->text->size;
    return 0;
}

static int describe_time(struct draft *draft)
{
    uint64_t time = draft->label.rank = draft_trait(draft, TRAIT_TIME);
    bool exact = draft->labeler->frames.options->nanoseconds;

    text_printf(draft->text, "%" PRIu64 ".%0*" PRIu64, time / NS_PER_SECOND, exact ? 9 : 6,
                time % NS_PER_SECOND / (exact ? 1 : 1000));
    if (exact)
        draft->label.width = MAX((uint32_t)draft->text->size, 16);
    return 0;
}

static int describe_socket(struct draft *draft)
{
    const struct header *header = session_header(draft->labeler->profile->session);
    const struct cpu_topology topology = header_cpu_topology(header);
    int32_t socket = topology_socket(&topology, draft->row->cpu);

    text_printf(draft->text, "%6.3d", socket);
    draft->label.rank = (uint32_t)socket + 1;
    return 0;
}

static int describe_core(struct draft *draft)
{
    const char *core = profile_core(draft->labeler->profile, draft->row);

    text_add(draft->text, core ?: "[unknown]");
    draft->label.is_missing = !core;
    return 0;
}

static int describe_cgroup(struct draft *draft)
{
    uint64_t id = draft->label.rank = draft_trait(draft, TRAIT_CGROUP);
    const char *path = profile_cgroup_path(draft->labeler->profile, id);

    text_add(draft->text, !id ? "N/A" : path ? path : "unknown");
    return 0;
}

/* The greatest comes first. */
static int describe_amount(struct draft *draft)
{
    uint64_t amount = draft_trait(draft, draft->argument);

    text_add_unsigned(draft->text, amount, 0);
    draft->label.rank = ~amount;
    return 0;
}

static int describe_transaction(struct draft *draft)
{
    static const char *const names[] = {"EL ",    "TX ",  "SYNC ",      "ASYNC ",
                                        "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ "};
    uint64_t flags = draft_trait(draft, TRAIT_TRANSACTION);

    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        text_add(draft->text, flags >> bit & 1 ? names[bit] : "");
    if (flags && !(flags & (PERF_TXN_SYNC | PERF_TXN_ASYNC)))
        text_add(draft->text, "NEITHER ");
    if (flags >> PERF_TXN_ABORT_SHIFT)
        text_printf(draft->text, ":%" PRIx64, flags >> PERF_TXN_ABORT_SHIFT);
    draft->label.rank = ~flags;
    draft->label.width = flags ? 32 : 0;
    return 0;
}

static int describe_simd(struct draft *draft)
{
    static const char *const sets[] = {[SIMD_SVE] = "SVE", [SIMD_SME] = "SME", [SIMD_ASE] = "ASE"};
    static const char predicates[] = ".pefd"; /* by enum simd_predicate */
    uint64_t simd = draft->label.rank = draft_trait(draft, draft->argument);

    if (simd)
        text_printf(draft->text, "[%c] %s", predicates[simd & 0xff], sets[simd >> 8]);
    return 0;
}

static int describe_page_size(struct draft *draft)
{
    draft->label.rank = draft_trait(draft, draft->argument);
    page_size_add(draft->text, draft->label.rank);
    return 0;
}

static int describe_binary(struct draft *draft)
{
    struct location *location = location_of(draft, draft->argument);

    draft->label.is_missing = location_is_unmapped(location);
    text_add(draft->text,
             draft->label.is_missing ? "[unknown]" : binary_spec(location->key.binary)->short_name);
    if (draft->label.is_missing)
        draft->label.width = BINARY_WIDTH_BESIDE_ADDRESSES;
    return 0;
}

static uint64_t address_of_end(const struct draft *draft)
{
    return draft_trait(draft,
                       draft->argument == TRAIT_FROM ? TRAIT_FROM_ADDRESS : TRAIT_TO_ADDRESS);
}

static int describe_end_function(struct draft *draft)
{
    struct location *location = location_of(draft, draft->argument);
    const struct symbol *symbol;

    TRY(location_symbol(location, &symbol));
    add_level(draft, location_level(location));
    draft->label.is_missing = !symbol;
    draft->label.rank = rank_of_address(symbol ? symbol->start : address_of_end(draft));
    if (symbol) {
        text_add(draft->text, symbol->name);
        draft->label.scope = binary_spec(location->key.binary)->path;
    } else {
        add_address(draft, location->key.offset);
    }
    return 0;
}

static int describe_end_address(struct draft *draft)
{
    struct location *location = location_of(draft, draft->argument);
    const struct symbol *symbol;

    TRY(location_symbol(location, &symbol));
    add_level(draft, location_level(location));
    draft->label.rank = rank_of_address(address_of_end(draft));
    if (!symbol) {
        add_address(draft, location->key.offset);
        return 0;
    }
    text_add(draft->text, symbol->name);
    if (location->key.offset != symbol->start)
        text_printf(draft->text, "+%#" PRIx64, location->key.offset - symbol->start);
    return 0;
}

static int describe_end_line(struct draft *draft)
{
    const char *line;

    TRY(frame_table_line(&draft->labeler->frames, location_of(draft, draft->argument), &line));
    text_add(draft->text, line);
    return 0;
}

static int describe_prediction(struct draft *draft)
{
    uint64_t outcome = draft_trait(draft, TRAIT_BRANCH_OUTCOME);

    text_add(draft->text, outcome & OUTCOME_PREDICTED      ? "N"
                          : outcome & OUTCOME_MISPREDICTED ? "Y"
                                                           : "N/A");
    return 0;
}

static int describe_outcome(struct draft *draft)
{
    const char *mark = draft->argument == OUTCOME_ABORTED ? "A" : "T";
    text_add(draft->text, draft_trait(draft, TRAIT_BRANCH_OUTCOME) & draft->argument ? mark : ".");
    return 0;
}

static int describe_cycles(struct draft *draft)
{
    if (draft_trait(draft, TRAIT_BRANCH_CYCLES))
        return describe_amount(draft);
    text_add_char(draft->text, '-');
    draft->label.is_missing = true;
    return 0;
}

/* Adds the variable that holds the data and where `offset` is in it, or else `address`. */
static int add_data(struct draft *draft, struct location *data, uint64_t offset, uint64_t address)
{
    const struct symbol *symbol;

    TRY(binary_find_symbol(data->key.binary, offset, &symbol));
    if (!symbol) {
        add_address(draft, address);
        return 0;
    }
    text_add(draft->text, symbol->name);
    draft->label.width += (uint32_t)draft->text->size + ADDRESS_WIDTH;
    if (!symbol->is_function || !draft->labeler->layout->options->is_mem_report)
        text_printf(draft->text, "+0x%" PRIx64, offset - symbol->start);
    return 0;
}

static int describe_data(struct draft *draft)
{
    struct location *data = location_of(draft, TRAIT_DATA);
    uint64_t address = draft_trait(draft, TRAIT_DATA_ADDRESS);

    add_level(draft, location_level(data));
    draft->label.rank = rank_of_address(address);
    return add_data(draft, data, data->key.offset, address);
}

/* A file's lines are the same in all processes. Other memory is each one's own. */
static int describe_data_line(struct draft *draft)
{
    struct location *data = location_of(draft, TRAIT_DATA);
    const struct binary_spec *binary = binary_spec(data->key.binary);
    bool is_private = binary->kind == BINARY_NONE || binary->kind == BINARY_JIT;
    uint64_t line = is_private ? draft_trait(draft, TRAIT_DATA_ADDRESS) : data->key.offset;

    draft->label.rank = line -= line % DATA_LINE_SIZE;
    draft->label.scope = binary->path;
    draft->label.width = 1; /* perf gives a variable's name that much more room here */
    if (is_private) {
        text_add_signed(draft->text, draft->row->thread->pid, 0);
        draft->label.scope =
            intern_string(&draft->labeler->frames.strings, text_string(draft->text));
        draft->text->size = 0;
    }
    add_level(draft, location_is_unmapped(data) ? (char)'X' : location_level(data));
    return draft->label.scope ? add_data(draft, data, line, line) : -ENOMEM;
}

static int describe_code(struct draft *draft)
{
    uint64_t address = draft_trait(draft, TRAIT_CODE_ADDRESS);
    const struct symbol *symbol;

    TRY(location_symbol(draft->row->location, &symbol));
    add_level(draft, location_level(draft->row->location));
    draft->label.rank = rank_of_address(address);
    if (symbol) {
        text_add(draft->text, symbol->name);
        draft->label.width = (uint32_t)draft->text->size + ADDRESS_WIDTH;
    } else {
        add_address(draft, address);
    }
    return 0;
}

static int describe_physical_address(struct draft *draft)
{
    draft->label.rank = draft_trait(draft, TRAIT_PHYSICAL_ADDRESS);
    add_level(draft, location_level(draft->row->location));
    add_address(draft, draft->label.rank);
    return 0;
}

static int describe_source(struct draft *draft)
{
    uint64_t source = draft_trait(draft, TRAIT_DATA_SOURCE);
    enum data_source_part part = draft->argument;

    if (draft->labeler->layout->options->is_mem_report) {
        part = part == DATA_SOURCE_LEVEL ? DATA_SOURCE_ONE_LEVEL : part;
        draft->label.rank = data_source_rank(source, part);
        draft->label.width = part == DATA_SOURCE_ONE_LEVEL ? ONE_LEVEL_WIDTH : 0;
    }
    data_source_add_part(draft->text, source, part);
    return 0;
}

static int describe_parallelism(struct draft *draft)
{
    draft->label.rank = draft_trait(draft, TRAIT_PARALLELISM);
    text_add_unsigned(draft->text, draft->label.rank, (unsigned)strlen(draft->column->title));
    return 0;
}

static int describe_state(struct draft *draft)
{
    draft->label.rank = draft->row->state;
    text_add(draft->text, wall_state_name(draft->row->state));
    return 0;
}

/* NULL, with the label made, for time that is not blocked. */
static const struct waker *waker_of(struct draft *draft)
{
    if (draft->row->state == WALL_BLOCKED)
        return profile_waker(draft->labeler->profile, draft->row);
    text_add_char(draft->text, '-');
    draft->label.is_missing = true;
    return NULL;
}

/* The argument says whether threads of one name are told apart. */
static int describe_waker(struct draft *draft)
{
    const struct waker *waker = waker_of(draft);

    if (waker && waker->thread && draft->argument)
        text_printf(draft->text, "%d:", waker->thread->tid);
    text_add(draft->text, waker ? waker_name(waker) : "");
    return 0;
}

/* All wakers end in the scheduler, and most get there through the C library. */
static int count_waking_frames(const struct session *session, const struct waker *waker,
                               uint32_t *count)
{
    *count = 0;
    for (uint32_t i = 0; i < waker->depth; i++) {
        struct location *location = session_location(session, waker->stack[i]);
        const struct symbol *symbol;

        TRY(location_symbol(location, &symbol));
        if (location_is_in_kernel(location)) {
            *count = symbol && strstr(symbol->name, "wake_up") ? i + 1 : *count;
        } else if (!binary_is_c_library(binary_spec(location->key.binary))) {
            *count = i;
            break;
        }
    }
    return 0;
}

/* The argument says whether the callers of the function that did it are shown too. */
static int describe_waker_function(struct draft *draft)
{
    const struct session *session = draft->labeler->profile->session;
    const struct waker *waker = waker_of(draft);
    uint32_t first;

    if (!waker)
        return 0;
    TRY(count_waking_frames(session, waker, &first));
    if (first == waker->depth)
        text_add(draft->text, "[unknown]");
    for (uint32_t i = draft->argument ? waker->depth : MIN(first + 1, waker->depth); i-- > first;) {
        struct location *location = session_location(session, waker->stack[i]);
        const struct symbol *symbol;

        TRY(location_symbol(location, &symbol));
        AUTO_FREE char *unnamed =
            symbol ? NULL
                   : TRY_MEMORY(unnamed_code_label(binary_spec(location->key.binary)->short_name));
        text_printf(draft->text, "%s%s", symbol ? symbol->name : unnamed, i > first ? ";" : "");
    }
    return 0;
}

#define WAKER(function, in_full) \
    .traits = TRAIT_WAKER, .argument = (in_full), .describe = describe_##function
#define WITH(trait, function) \
    .traits = (trait), .argument = (trait), .describe = describe_##function
#define OF(trait, function) WITH(trait, function), .is_by_traits = true
#define END(end, function)                                                  \
    .traits = TRAIT_##end | TRAIT_##end##_ADDRESS, .argument = TRAIT_##end, \
    .describe = describe_end_##function, .is_by_traits = true
#define OUTCOME(bit, function) \
    .traits = TRAIT_BRANCH_OUTCOME, .argument = (bit), .describe = describe_##function
#define SOURCE(part, width)                                                       \
    .traits = TRAIT_DATA_SOURCE, .argument = (part), .describe = describe_source, \
    .least_width = (width), .is_by_traits = true

const struct column field_columns[FIELD_SLOT_LIMIT] = {
    [0 ... FIELD_SLOT_LIMIT - 1] = {"field", "", "a field of a tracepoint",
                                    WITH(TRAIT_FIELDS, field)},
};

const struct column label_columns[] = {
    {"parent", "Parent symbol", "the caller that matches --parent", DETAIL_PARENT,
     .describe = describe_parent},
    {"socket", "Socket", "processor package", DETAIL_SOCKET, .describe = describe_socket},
    {"cputype", "CPU Type", "kind of core, on a hybrid CPU", DETAIL_CORE,
     .describe = describe_core},
    {"trace", "Trace output", "fields of a tracepoint", WITH(TRAIT_TRACE, trace), .ragged = true},
    {"time", "Time", "slice of --time-quantum", OF(TRAIT_TIME, time), .least_width = 12},
    {"cgroup", "Cgroup", "control group", OF(TRAIT_CGROUP, cgroup)},
    {"local_weight", "Local Weight", "cost of one sample", OF(TRAIT_WEIGHT, amount)},
    {"weight", "Weight", "the same, times the samples", OF(TRAIT_WEIGHT, amount), .least_width = 12,
     .is_summed = true},
    {"local_ins_lat", "Local INSTR Latency", "cycles of one instruction",
     OF(TRAIT_INSTRUCTION_LATENCY, amount)},
    {"ins_lat", "INSTR Latency", "the same, times the samples",
     OF(TRAIT_INSTRUCTION_LATENCY, amount), .is_summed = true},
    {"local_p_stage_cyc", "Local Pipeline Stage Cycle", "cycles in a pipeline stage, on POWER",
     OF(TRAIT_PIPELINE_CYCLES, amount)},
    {"p_stage_cyc", "Pipeline Stage Cycle", "the same, times the samples",
     OF(TRAIT_PIPELINE_CYCLES, amount), .is_summed = true},
    {"transaction", "Transaction                ", "why a transaction ended",
     OF(TRAIT_TRANSACTION, transaction)},
    {"code_page_size", "Code Page Size", "size of the code's page",
     OF(TRAIT_CODE_PAGE_SIZE, page_size)},

    {"dso_from", "Source Shared Object", "binary that a branch left", OF(TRAIT_FROM, binary)},
    {"dso_to", "Target Shared Object", "binary that it reached", OF(TRAIT_TO, binary)},
    {"symbol_from", "Source Symbol", "function that it left", END(FROM, function)},
    {"symbol_to", "Target Symbol", "function that it reached", END(TO, function)},
    {"srcline_from", "From Source:Line", "line that it left", OF(TRAIT_FROM, end_line)},
    {"srcline_to", "To Source:Line", "line that it reached", OF(TRAIT_TO, end_line)},
    {"addr_from", "Source Address", "instruction that it left", END(FROM, address)},
    {"addr_to", "Target Address", "instruction that it reached", END(TO, address)},
    {"mispredict", "Branch Mispredicted", "whether it was mispredicted", OUTCOME(0, prediction)},
    {"in_tx", "Branch in transaction", "whether it was in a transaction",
     OUTCOME(OUTCOME_IN_TRANSACTION, outcome)},
    {"abort", "Transaction abort", "whether it aborted one", OUTCOME(OUTCOME_ABORTED, outcome)},
    {"cycles", "Basic Block Cycles", "cycles since the branch before",
     OF(TRAIT_BRANCH_CYCLES, cycles)},

    {"symbol_daddr", "Data Symbol", "variable or address of the data",
     OF(TRAIT_DATA | TRAIT_DATA_ADDRESS, data)},
    {"symbol_iaddr", "Code Symbol", "instruction that used it", WITH(TRAIT_CODE_ADDRESS, code)},
    {"dso_daddr", "Data Object", "mapping that holds it", OF(TRAIT_DATA, binary)},
    {"dcacheline", "Data Cacheline", "its cache line", DETAIL_OWNER,
     WITH(TRAIT_DATA | TRAIT_DATA_ADDRESS, data_line)},
    {"phys_daddr", "Data Physical Address", "its physical address",
     WITH(TRAIT_PHYSICAL_ADDRESS, physical_address)},
    {"data_page_size", "Data Page Size", "size of its page", OF(TRAIT_DATA_PAGE_SIZE, page_size),
     .least_width = 22},
    {"mem", "Memory access", "cache or memory that had it", SOURCE(DATA_SOURCE_LEVEL, 24)},
    {"snoop", "Snoop", "what other caches answered", SOURCE(DATA_SOURCE_SNOOP, 12)},
    {"tlb", "TLB access", "how its address was translated", SOURCE(DATA_SOURCE_TLB, 22)},
    {"locked", "Locked", "whether the access was locked", SOURCE(DATA_SOURCE_LOCK, 6)},
    {"simd", "Simd   ", "kind of vector operation, and its predicate", OF(TRAIT_SIMD, simd)},
    {"blocked", "Blocked", "what held a load back", SOURCE(DATA_SOURCE_BLOCK, 10)},

    {"parallelism", "Parallelism", "threads that ran at once", OF(TRAIT_PARALLELISM, parallelism)},
    {"state", "State", "running, runnable or blocked", DETAIL_STATE, .describe = describe_state},
    {"waker", "Waker", "name of the thread that ended a wait", WAKER(waker, false)},
    {"waker_tid", "Waker Tid:Command", "that thread", WAKER(waker, true)},
    {"waker_symbol", "Waker Symbol", "its function that did so", WAKER(waker_function, false),
     .ragged = true},
    {"waker_stack", "Waker Stack", "the same, after its callers", WAKER(waker_function, true),
     .ragged = true},
};
const size_t label_column_count = COUNT_OF(label_columns);
_Static_assert(COUNT_OF(label_columns) <= LABEL_COLUMN_LIMIT, "a layout has room for them all");

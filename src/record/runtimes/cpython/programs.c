#include "record/runtimes/cpython/programs.h"

#include "kernel/bpf_assembler.h"
#include "kernel/hooks.h"
#include "record/runtimes/cpython/walk_report.h"

#include <pthread.h>
#include <sched.h>

/*
 * The kernel checks every turn of a loop before it runs a program, while Python runs on unseen. So
 * each loop is short, and its program then jumps to itself, which may happen 32 times in all.
 */
enum {
    THREADS_PER_STAGE = 64,
    FRAMES_PER_STAGE = 16,
    MAX_FRAMES = 30 * FRAMES_PER_STAGE,
    MAX_TEXT_SIZE = 8192,
    MAX_PROCESSES = 8192,
    MAX_NEW_CHILDREN = 4096,
    DESCRIBED_BITS = 16,
    MAX_TASK_SIZE = 32 << 10,
};

/*
 * On arm64 a pthread_t lies a little below the thread pointer, by the C library's choice. And a
 * program sets that pointer itself, so the kernel's copy is as of the thread's last switch.
 */
#ifdef __aarch64__
#define OWN_THREAD_POINTER ((uintptr_t)__builtin_thread_pointer())
#define MAX_PTHREAD_DISTANCE 4095
#define THREAD_POINTER_LAGS true
#else
#define OWN_THREAD_POINTER pthread_self()
#define MAX_PTHREAD_DISTANCE 0
#define THREAD_POINTER_LAGS false
#endif

enum walk_stage {
    STAGE_BEGIN,
    STAGE_FIND_THREAD,
    STAGE_WALK_FRAMES,
    STAGE_COUNT,
};

/* By pid. Until the recorder hears of a child, another map has it by the address of its task. */
struct python_process {
    uint64_t interpreters; /* where the list starts */
    uint64_t first_stage;
};

/* One for each CPU. It carries a walk from stage to stage. */
struct walk_buffer {
    uint64_t thread_pointer;
    uint64_t interpreter; /* the next to look at, like the other three */
    uint64_t thread;
    uint64_t frame;
    uint64_t cframe;
    struct walk_report stack;
    struct walked_frame frames[MAX_FRAMES];
    struct walk_report text;
    uint8_t bytes[MAX_TEXT_SIZE];
};

/* clang-format off */
enum { CONTEXT = R6, BUFFER = R7, ITEM = R8, TURN = R9 };
enum {
    KEY = -8, WORD = -16, DESCRIBED_SLOT = -24, CODE_ADDRESS = -32, NAME_HASH = -40,
    LAST_FILE = -48, FILE_END = -64,
    FRAME_HEAD = FILE_END - PYTHON_HEAD_LIMIT, CODE_HEAD = FRAME_HEAD - PYTHON_HEAD_LIMIT,
};
/* clang-format on */

#define IN_BUFFER(member) (int)offsetof(struct walk_buffer, member)
#define IN_REPORT(member) (int)offsetof(struct walk_report, member)
#define IN_PROCESS(member) (int)offsetof(struct python_process, member)
#define IN_FRAME(member) IN_BUFFER(frames[0].member)

/* What a stage is assembled for. */
struct walk_plan {
    const struct python_layout *layout;
    enum walk_trigger trigger;
    int first_stage;
};

/* Copies from the address in R3 to the stack. A failure leaves zeros there, and sets R0. */
static void copy_to_stack(struct walk_programs *c, int slot, int size)
{
    POINT(R1, STACK, slot);
    COMPUTE(BPF_MOV, R2, size);
    CALL(probe_read_user);
}

/* Puts the word at `offset` from a pointer in R0, or 0 if it cannot be read. */
static void read_member(struct walk_programs *c, int base, int pointer, int offset)
{
    LOAD(BPF_DW, R3, base, pointer);
    COMPUTE(BPF_ADD, R3, offset);
    copy_to_stack(c, WORD, sizeof(uint64_t));
    LOAD(BPF_DW, R0, STACK, WORD);
}

/* As in `buffer->to = buffer->from->member`. */
#define FOLLOW(to, from, offset) \
    (read_member(c, BUFFER, IN_BUFFER(from), offset), STORE(BPF_DW, BUFFER, IN_BUFFER(to), R0))

/* Goes on only in a process that is followed, and points R0 to it. */
static void find_process(struct walk_programs *c)
{
    struct jumps found = {0};

    bpf_find_id(&c->code, true, KEY);
    CALL_ON_MAP(map_lookup_elem, processes, KEY);
    JUMP_IF(BPF_JNE, R0, 0, &found);
    CALL(get_current_task);
    STORE(BPF_DW, STACK, KEY, R0);
    CALL_ON_MAP(map_lookup_elem, children, KEY);
    FINISH_UNLESS(BPF_JNE, R0, 0);
    PLACE(found);
}

static void find_buffer(struct walk_programs *c)
{
    COMBINE(BPF_MOV, CONTEXT, R1);
    FILL(BPF_W, STACK, KEY, 0);
    CALL_ON_MAP(map_lookup_elem, buffer, KEY);
    FINISH_UNLESS(BPF_JNE, R0, 0);
    COMBINE(BPF_MOV, BUFFER, R0);
}

/* To the stage in R3. It comes back only if that cannot be done. */
static void jump_to_stage(struct walk_programs *c, enum walk_trigger trigger)
{
    COMBINE(BPF_MOV, R1, CONTEXT);
    SET_MAP(R2, stages[trigger]);
    CALL(tail_call);
}

static void go_on_with(struct walk_programs *c, const struct walk_plan *plan, enum walk_stage stage)
{
    COMPUTE(BPF_MOV, R3, plan->first_stage + (int)stage);
    jump_to_stage(c, plan->trigger);
}

/* Copies the word at the offset in ITEM of the kernel's task. */
static void read_task(struct walk_programs *c, int base, int to)
{
    CALL(get_current_task);
    COMBINE(BPF_MOV, R3, R0);
    COMBINE(BPF_ADD, R3, ITEM);
    POINT(R1, base, to);
    COMPUTE(BPF_MOV, R2, sizeof(uint64_t));
    CALL(probe_read_kernel);
}

static void send_report(struct walk_programs *c, int report, int item_size, int most_items)
{
    LOAD(BPF_W, R5, BUFFER, report + IN_REPORT(count));
    CLAMP(R5, most_items);
    COMPUTE(BPF_MUL, R5, item_size);
    COMPUTE(BPF_ADD, R5, sizeof(struct walk_report) - IN_REPORT(part));
    POINT(R4, BUFFER, report + IN_REPORT(part));
    SEND(CONTEXT, output);
}

/* It is not whole unless that has been said. */
static void finish_with_stack(struct walk_programs *c)
{
    send_report(c, IN_BUFFER(stack), sizeof(struct walked_frame), MAX_FRAMES);
    FINISH();
}

static void assemble_begin(struct walk_programs *c, const struct walk_plan *plan)
{
    find_buffer(c);
    find_process(c);
    read_member(c, R0, IN_PROCESS(interpreters), 0);
    STORE(BPF_DW, BUFFER, IN_BUFFER(interpreter), R0);
    FILL(BPF_DW, BUFFER, IN_BUFFER(thread), 0);
    FILL(BPF_W, BUFFER, IN_BUFFER(stack.part), PART_STACK);
    FILL(BPF_W, BUFFER, IN_BUFFER(stack.count), 0);
    FILL(BPF_H, BUFFER, IN_BUFFER(stack.is_whole), false);
    COMPUTE(BPF_MOV, ITEM, c->thread_pointer);
    read_task(c, BUFFER, IN_BUFFER(thread_pointer));
    go_on_with(c, plan, STAGE_FIND_THREAD);
    FINISH();
}

/* Only a main thread can have run since its exec without a switch. It has the oldest state. */
static void match_main_thread(struct walk_programs *c, const struct python_layout *layout,
                              struct jumps *own, struct jumps *other)
{
    LOAD(BPF_DW, R0, BUFFER, IN_BUFFER(interpreter));
    JUMP_IF(BPF_JNE, R0, 0, other);
    read_member(c, BUFFER, IN_BUFFER(thread), layout->thread_next);
    JUMP_IF(BPF_JNE, R0, 0, other);
    CALL(get_current_pid_tgid);
    COMBINE(BPF_MOV, R1, R0);
    COMPUTE(BPF_RSH, R1, 32);
    COMBINE(BPF_XOR, R0, R1);
    COMPUTE(BPF_LSH, R0, 32);
    JUMP_IF(BPF_JEQ, R0, 0, own);
}

/* By its pthread_t, which unlike a tid holds in a container and after a fork. */
static void assemble_find_thread(struct walk_programs *c, const struct walk_plan *plan)
{
    const struct python_layout *layout = plan->layout;
    struct jumps has_thread = {0}, own = {0}, other = {0}, found = {0};

    find_buffer(c);
    COMPUTE(BPF_MOV, TURN, 0);
    size_t loop = bpf_position(&c->code);
    LOAD(BPF_DW, R0, BUFFER, IN_BUFFER(thread));
    JUMP_IF(BPF_JNE, R0, 0, &has_thread);
    LOAD(BPF_DW, R0, BUFFER, IN_BUFFER(interpreter));
    FINISH_UNLESS(BPF_JNE, R0, 0);
    FOLLOW(thread, interpreter, layout->interpreter_threads);
    FOLLOW(interpreter, interpreter, layout->interpreter_next);
    PLACE(has_thread);

    read_member(c, BUFFER, IN_BUFFER(thread), layout->thread_id);
    LOAD(BPF_DW, R1, BUFFER, IN_BUFFER(thread_pointer));
    COMBINE(BPF_SUB, R1, R0);
    JUMP_IF(BPF_JLE, R1, MAX_PTHREAD_DISTANCE, &own);
    if (THREAD_POINTER_LAGS)
        match_main_thread(c, layout, &own, &other);
    JUMP(&other);
    PLACE(own);
    if (layout->thread_cframe)
        FOLLOW(cframe, thread, layout->thread_cframe);
    if (layout->thread_frame)
        FOLLOW(frame, thread, layout->thread_frame);
    else
        FOLLOW(frame, cframe, layout->cframe_frame);
    JUMP_IF(BPF_JNE, R0, 0, &found); /* the state of a thread to be has its parent's id */
    PLACE(other);
    FOLLOW(thread, thread, layout->thread_next);
    COMPUTE(BPF_ADD, TURN, 1);
    JUMP_BACK_IF(BPF_JLT, TURN, THREADS_PER_STAGE, loop);
    go_on_with(c, plan, STAGE_FIND_THREAD);
    PLACE(found);
    go_on_with(c, plan, STAGE_WALK_FRAMES); /* after a jump that failed, so does this */
    finish_with_stack(c);
}

/* Sends R2 bytes from the address in R3. A table whose page is not in is sent as zeros. */
static void send_text(struct walk_programs *c, enum walk_part part, struct jumps *failed)
{
    CLAMP(R2, MAX_TEXT_SIZE);
    STORE(BPF_W, BUFFER, IN_BUFFER(text.count), R2);
    FILL(BPF_W, BUFFER, IN_BUFFER(text.part), part);
    POINT(R1, BUFFER, IN_BUFFER(bytes));
    CALL(probe_read_user);
    if (part != PART_LINE_TABLE)
        JUMP_IF(BPF_JNE, R0, 0, failed);
    send_report(c, IN_BUFFER(text), 1, MAX_TEXT_SIZE);
    JUMP_IF(BPF_JNE, R0, 0, failed);
}

static void send_string(struct walk_programs *c, const struct python_layout *layout, int member,
                        enum walk_part part, struct jumps *failed)
{
    read_member(c, STACK, CODE_HEAD + member, PYTHON_STRING_STATE);
    STORE(BPF_DW, STACK, KEY, R0);
    COMPUTE(BPF_AND, R0, PYTHON_STATE_COMPACT);
    JUMP_IF(BPF_JEQ, R0, 0, failed);
    read_member(c, STACK, CODE_HEAD + member, PYTHON_OBJECT_LENGTH);
    LOAD(BPF_DW, R2, STACK, KEY);
    LOAD(BPF_DW, R3, STACK, CODE_HEAD + member);
    COMPUTE(BPF_ADD, R3, layout->ascii_data);
    SKIP_IF(BPF_JSET, R2, PYTHON_STATE_ASCII, 1);
    COMPUTE(BPF_ADD, R3, layout->compact_data - layout->ascii_data);
    COMPUTE(BPF_RSH, R2, PYTHON_STATE_KIND_SHIFT);
    COMPUTE(BPF_AND, R2, 7);
    STORE(BPF_W, BUFFER, IN_BUFFER(text.width), R2);
    COMBINE(BPF_MUL, R2, R0);
    send_text(c, part, failed);
}

/* Each read costs as much as all else in a frame, and most callers are in the same file. */
static void read_file_end(struct walk_programs *c, const struct python_layout *layout)
{
    struct jumps is_read = {0};

    LOAD(BPF_DW, R0, STACK, CODE_HEAD + layout->code_filename);
    LOAD(BPF_DW, R1, STACK, LAST_FILE);
    STORE(BPF_DW, STACK, LAST_FILE, R0);
    COMBINE(BPF_SUB, R0, R1);
    JUMP_IF(BPF_JEQ, R0, 0, &is_read);
    read_member(c, STACK, LAST_FILE, PYTHON_OBJECT_LENGTH);
    LOAD(BPF_DW, R3, STACK, LAST_FILE);
    COMBINE(BPF_ADD, R3, R0);
    COMPUTE(BPF_ADD, R3, layout->ascii_data - 16);
    copy_to_stack(c, FILE_END, 16);
    PLACE(is_read);
}

/*
 * Into R0. Code that is freed leaves its addresses to the next, so the hash takes in that of the
 * name, and the end of the file's name.
 */
static void hash_code(struct walk_programs *c, const struct python_layout *layout)
{
    const int words[] = {CODE_ADDRESS,
                         NAME_HASH,
                         FILE_END,
                         FILE_END + 8,
                         CODE_HEAD + layout->code_filename,
                         CODE_HEAD + layout->code_qualname,
                         CODE_HEAD + layout->code_linetable};

    read_member(c, STACK, CODE_HEAD + layout->code_name, PYTHON_STRING_HASH);
    STORE(BPF_DW, STACK, NAME_HASH, R0);
    read_file_end(c, layout);

    LOAD(BPF_W, R0, STACK, CODE_HEAD + layout->code_firstlineno);
    SET_WIDE(R2, 0, UINT64_C(0x9e3779b97f4a7c15));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        COMBINE(BPF_MUL, R0, R2);
        COMBINE(BPF_MOV, R1, R0);
        COMPUTE(BPF_RSH, R1, 32);
        COMBINE(BPF_XOR, R0, R1);
        LOAD(BPF_DW, R1, STACK, words[i]);
        COMBINE(BPF_ADD, R0, R1);
    }
    COMBINE(BPF_MUL, R0, R2);
    COMPUTE(BPF_OR, R0, 1);
}

/* The process may be gone by the time that the recorder could ask it. The hash is in R0. */
static void describe_if_new(struct walk_programs *c, const struct python_layout *layout)
{
    struct jumps done = {0};

    STORE(BPF_DW, BUFFER, IN_BUFFER(text.code), R0);
    COMPUTE(BPF_RSH, R0, 64 - DESCRIBED_BITS);
    STORE(BPF_W, STACK, KEY, R0);
    CALL_ON_MAP(map_lookup_elem, described, KEY);
    JUMP_IF(BPF_JEQ, R0, 0, &done);
    STORE(BPF_DW, STACK, DESCRIBED_SLOT, R0);
    LOAD(BPF_DW, R0, R0, 0);
    LOAD(BPF_DW, R1, BUFFER, IN_BUFFER(text.code));
    COMBINE(BPF_SUB, R0, R1);
    JUMP_IF(BPF_JEQ, R0, 0, &done);

    LOAD(BPF_W, R0, STACK, CODE_HEAD + layout->code_firstlineno);
    STORE(BPF_W, BUFFER, IN_BUFFER(text.first_line), R0);
    FILL(BPF_H, BUFFER, IN_BUFFER(text.minor), layout->minor);
    read_member(c, STACK, CODE_HEAD + layout->code_linetable, PYTHON_OBJECT_LENGTH);
    COMBINE(BPF_MOV, R2, R0);
    LOAD(BPF_DW, R3, STACK, CODE_HEAD + layout->code_linetable);
    COMPUTE(BPF_ADD, R3, PYTHON_BYTES_DATA);
    send_text(c, PART_LINE_TABLE, &done);
    send_string(c, layout, layout->code_filename, PART_FILE, &done);
    send_string(c, layout, layout->code_qualname, PART_NAME, &done);
    LOAD(BPF_DW, R0, STACK, DESCRIBED_SLOT);
    LOAD(BPF_DW, R1, BUFFER, IN_BUFFER(text.code));
    STORE(BPF_DW, R0, 0, R1);
    PLACE(done);
}

/* Leaves the anchor of an entry frame in ITEM. From 3.12 such a frame has no code. */
static void find_anchor(struct walk_programs *c, const struct python_layout *layout,
                        struct jumps *has_no_code)
{
    struct jumps is_inner = {0};

    if (layout->frame_owner) {
        LOAD(BPF_B, R0, STACK, FRAME_HEAD + layout->frame_owner);
        JUMP_IF(BPF_JLT, R0, layout->cframe_previous ? 1 : PYTHON_FIRST_ENTRY_OWNER, &is_inner);
    }
    LOAD(BPF_DW, R0, BUFFER, layout->cframe_previous ? IN_BUFFER(cframe) : IN_BUFFER(frame));
    STORE(BPF_DW, ITEM, IN_FRAME(anchor), R0);
    if (layout->cframe_previous)
        FOLLOW(cframe, cframe, layout->cframe_previous);
    else
        JUMP(has_no_code);
    PLACE(is_inner);
}

static void add_code(struct walk_programs *c, const struct python_layout *layout,
                     struct jumps *has_no_code, struct jumps *torn)
{
    LOAD(BPF_DW, R3, STACK, FRAME_HEAD + layout->frame_code);
    COMPUTE(BPF_AND, R3, ~PYTHON_REFERENCE_TAGS);
    STORE(BPF_DW, STACK, CODE_ADDRESS, R3);
    if (layout->code_instructions) {
        LOAD(BPF_DW, R0, STACK, FRAME_HEAD + layout->frame_instruction);
        COMBINE(BPF_SUB, R0, R3);
        COMPUTE(BPF_SUB, R0, layout->code_instructions);
    } else {
        LOAD(BPF_W, R0, STACK, FRAME_HEAD + layout->frame_instruction);
        COMPUTE(BPF_LSH, R0, 32);
        COMPUTE(BPF_ARSH, R0, 31);
    }
    STORE(BPF_DW, ITEM, IN_FRAME(position), R0);
    copy_to_stack(c, CODE_HEAD, layout->code_linetable + 8);
    JUMP_IF(BPF_JNE, R0, 0, torn);
    LOAD(BPF_W, R0, STACK, CODE_HEAD + layout->code_firstlineno);
    JUMP_IF(BPF_JEQ, R0, 0, has_no_code); /* as the trampoline under an __init__ */
    hash_code(c, layout);
    STORE(BPF_DW, ITEM, IN_FRAME(code), R0);
    describe_if_new(c, layout);
}

static void assemble_walk_frames(struct walk_programs *c, const struct walk_plan *plan)
{
    const struct python_layout *layout = plan->layout;
    struct jumps next = {0}, ended = {0}, torn = {0};

    find_buffer(c);
    for (int slot = FILE_END; slot <= LAST_FILE; slot += sizeof(uint64_t))
        FILL(BPF_DW, STACK, slot, 0);
    COMPUTE(BPF_MOV, TURN, 0);
    size_t loop = bpf_position(&c->code);
    LOAD(BPF_W, ITEM, BUFFER, IN_BUFFER(stack.count));
    JUMP_IF(BPF_JGE, ITEM, MAX_FRAMES, &torn);
    POINT(R0, ITEM, 1);
    STORE(BPF_W, BUFFER, IN_BUFFER(stack.count), R0);
    COMPUTE(BPF_MUL, ITEM, sizeof(struct walked_frame));
    COMBINE(BPF_ADD, ITEM, BUFFER);
    FILL(BPF_DW, ITEM, IN_FRAME(code), 0);
    FILL(BPF_DW, ITEM, IN_FRAME(anchor), 0);
    LOAD(BPF_DW, R3, BUFFER, IN_BUFFER(frame));
    copy_to_stack(c, FRAME_HEAD, MAX(layout->frame_instruction + 8, layout->frame_owner + 1));
    JUMP_IF(BPF_JNE, R0, 0, &torn);
    find_anchor(c, layout, &next);
    add_code(c, layout, &next, &torn);
    PLACE(next);
    LOAD(BPF_DW, R0, STACK, FRAME_HEAD + layout->frame_previous);
    STORE(BPF_DW, BUFFER, IN_BUFFER(frame), R0);
    JUMP_IF(BPF_JEQ, R0, 0, &ended);
    COMPUTE(BPF_ADD, TURN, 1);
    JUMP_BACK_IF(BPF_JLT, TURN, FRAMES_PER_STAGE, loop);
    go_on_with(c, plan, STAGE_WALK_FRAMES);
    JUMP(&torn);

    PLACE(ended);
    /* The two lists change one after the other. If they agree, only the root cframe is left. */
    if (layout->cframe_previous) {
        LOAD(BPF_DW, R0, BUFFER, IN_BUFFER(cframe));
        LOAD(BPF_DW, R1, BUFFER, IN_BUFFER(thread));
        COMBINE(BPF_SUB, R0, R1);
        JUMP_IF(BPF_JGT, R0, PYTHON_THREAD_LIMIT, &torn);
    }
    FILL(BPF_H, BUFFER, IN_BUFFER(stack.is_whole), true);
    PLACE(torn);
    finish_with_stack(c);
}

/* A new task may have the address of one that has gone. */
static void assemble_fork(struct walk_programs *c)
{
    LOAD(BPF_DW, R0, R1, 0);
    LOAD(BPF_DW, ITEM, R1, 8);
    STORE(BPF_DW, STACK, WORD, R0);
    CALL_ON_MAP(map_delete_elem, children, WORD);
    COMPUTE(BPF_AND, ITEM, CLONE_THREAD);
    FINISH_UNLESS(BPF_JEQ, ITEM, 0);
    find_process(c);
    COMBINE(BPF_MOV, R3, R0);
    COMPUTE(BPF_MOV, R4, BPF_ANY);
    CALL_ON_MAP(map_update_elem, children, WORD);
    FINISH();
}

/* Without BTF, the way to its offset is to look for this thread's own. */
static int find_thread_pointer(struct walk_programs *c)
{
    LOAD(BPF_DW, ITEM, R1, 0);
    read_task(c, STACK, WORD);
    LOAD(BPF_DW, R0, STACK, WORD);
    SET_WIDE(R1, 0, OWN_THREAD_POINTER);
    COMBINE(BPF_SUB, R0, R1);
    FINISH_UNLESS(BPF_JEQ, R0, 0);
    EXIT();
    AUTO_CLOSE int program = bpf_load(&c->code, BPF_PROG_TYPE_RAW_TRACEPOINT);
    TRY(program);

    if (THREAD_POINTER_LAGS)
        usleep(100);

    union bpf_attr run;
    for (uint64_t offset = 0; offset < MAX_TASK_SIZE; offset += sizeof(uint64_t)) {
        memset(&run, 0, sizeof(run));
        run.test.prog_fd = program;
        run.test.ctx_in = (uintptr_t)&offset;
        run.test.ctx_size_in = sizeof(offset);
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
            return failure_errno("the kernel refuses BPF_PROG_TEST_RUN");
        if (run.test.retval == 0)
            return (int)offset;
    }
    return failure(ENOTSUP, "the kernel's tasks do not show their thread pointer");
}

static int load(struct walk_programs *c, enum walk_trigger trigger)
{
    return bpf_load(&c->code, trigger == WALK_AT_SAMPLE ? BPF_PROG_TYPE_PERF_EVENT
                                                        : BPF_PROG_TYPE_TRACEPOINT);
}

int walk_programs_load_stub(struct walk_programs *c, enum walk_trigger trigger)
{
    if (c->stubs[trigger] >= 0)
        return 0;
    if (c->processes < 0)
        TRY(c->processes = MAKE_MAP(HASH, 8, sizeof(struct python_process), MAX_PROCESSES));
    if (c->children < 0)
        TRY(c->children = MAKE_MAP(LRU_HASH, 8, sizeof(struct python_process), MAX_NEW_CHILDREN));
    TRY(c->stages[trigger] = MAKE_MAP(PROG_ARRAY, 4, 4, MAX_PYTHON_LAYOUTS * STAGE_COUNT));
    COMBINE(BPF_MOV, CONTEXT, R1);
    find_process(c);
    LOAD(BPF_DW, R3, R0, IN_PROCESS(first_stage));
    jump_to_stage(c, trigger);
    FINISH();
    TRY(c->stubs[trigger] = load(c, trigger));
    return 0;
}

int walk_programs_start(struct walk_programs *c, int last_cpu)
{
    TRY(c->thread_pointer = find_thread_pointer(c));
    TRY(c->buffer = MAKE_MAP(PERCPU_ARRAY, 4, sizeof(struct walk_buffer), 1));
    TRY(c->described = MAKE_MAP(ARRAY, 4, sizeof(uint64_t), 1 << DESCRIBED_BITS));
    TRY(c->output = MAKE_MAP(PERF_EVENT_ARRAY, 4, 4, last_cpu + 1));
    assemble_fork(c);
    TRY(c->fork = bpf_attach_to_forks(&c->code));
    return 0;
}

int walk_programs_connect(struct walk_programs *c, int cpu, int event_fd)
{
    return PUT(c->output, &cpu, &event_fd);
}

static int load_stages(struct walk_programs *c, const struct walk_plan *plan)
{
    static void (*const assemblers[])(struct walk_programs *, const struct walk_plan *) = {
        [STAGE_BEGIN] = assemble_begin,
        [STAGE_FIND_THREAD] = assemble_find_thread,
        [STAGE_WALK_FRAMES] = assemble_walk_frames,
    };

    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        assemblers[stage](c, plan);
        AUTO_CLOSE int program = load(c, plan->trigger);
        TRY(program);
        TRY(PUT(c->stages[plan->trigger], &(int){plan->first_stage + stage}, &program));
    }
    return 0;
}

/* Returns its first stage. */
static int find_layout(struct walk_programs *c, const struct python_layout *layout)
{
    for (uint32_t i = 0; i < c->layout_count; i++) {
        if (memcmp(&c->layouts[i], layout, sizeof(*layout)) == 0)
            return (int)i * STAGE_COUNT;
    }
    if (c->layout_count == MAX_PYTHON_LAYOUTS)
        return failure(E2BIG, "too many kinds of Python run");

    struct walk_plan plan = {layout, .first_stage = (int)c->layout_count * STAGE_COUNT};
    for (; plan.trigger < WALK_TRIGGER_COUNT; plan.trigger++) {
        if (c->stages[plan.trigger] >= 0)
            TRY(load_stages(c, &plan));
    }
    c->layouts[c->layout_count++] = *layout;
    return plan.first_stage;
}

int walk_programs_follow(struct walk_programs *c, pid_t pid,
                         const struct python_interpreter *interpreter)
{
    int first_stage = find_layout(c, &interpreter->layout);
    TRY(first_stage);

    struct python_process process = {
        interpreter->runtime + interpreter->layout.runtime_interpreters, first_stage};
    return PUT(c->processes, &(uint64_t){pid}, &process);
}

int walk_programs_inherit(struct walk_programs *c, pid_t parent, pid_t child)
{
    const uint64_t parent_key = parent, child_key = child;
    struct python_process process;

    if (BPF(BPF_MAP_LOOKUP_ELEM, given.map_fd = c->processes, given.key = (uintptr_t)&parent_key,
            given.value = (uintptr_t)&process) < 0)
        return 0;
    /* Its exec of another Python may have been seen first. */
    int result =
        BPF(BPF_MAP_UPDATE_ELEM, given.map_fd = c->processes, given.key = (uintptr_t)&child_key,
            given.value = (uintptr_t)&process, given.flags = BPF_NOEXIST);
    return result == -EEXIST ? 0 : result;
}

void walk_programs_forget(struct walk_programs *c, pid_t pid)
{
    const uint64_t key = pid;

    BPF(BPF_MAP_DELETE_ELEM, given.map_fd = c->processes, given.key = (uintptr_t)&key);
}

void walk_programs_release(struct walk_programs *c)
{
    const int fds[] = {c->fork,   c->processes, c->children, c->stages[0], c->stages[1],
                       c->buffer, c->described, c->output,   c->stubs[0],  c->stubs[1]};

    if (c->tracepoint >= 0)
        KERNEL_CALL(close, c->tracepoint);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close_variable(&fds[i]);
    text_release(&c->code);
}

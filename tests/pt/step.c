/*
 * usage: pt_step FLOW PROGRAM [ARGUMENT...]
 * Single-steps the first thread of an x86-64 program and writes down where it went.
 */
#include "base/file.h"
#include "flow_file.h"

#include <Zydis/Zydis.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    INT3 = 0xcc,
    SYSCALL_SIZE = 2,
};

struct stepper {
    pid_t pid;
    int memory;
    int status;
    int pending_signal;
    struct user_regs_struct registers;
    ZydisDecoder decoder;
    struct text mappings; /* as last seen */
    FILE *flow;
    uint32_t instructions;
    bool in_user_code;
};

struct instruction {
    enum flow_kind kind;
    uint64_t address;
    uint64_t next;
    bool repeats;
};

static void trace(const struct stepper *stepper, int request, void *data)
{
    if (ptrace(request, stepper->pid, NULL, data) < 0)
        err(1, "ptrace");
}

static void add_event(struct stepper *stepper, struct flow_event event)
{
    event.instructions = stepper->instructions;
    stepper->instructions = 0;
    fwrite(&event, sizeof(event), 1, stepper->flow);
}

static void add_mapping(struct stepper *stepper, const char *line)
{
    struct flow_event event = {.kind = FLOW_MAPPING};
    char permissions[5];
    char path[4096] = "//anon";

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]", &event.from,
               &event.to, permissions, &event.file_offset, path) < 4)
        errx(1, "not a mapping: %s", line);
    if (permissions[2] != 'x')
        return;
    event.path_size = (strlen(path) + 8) / 8 * 8;
    add_event(stepper, event);
    fwrite(path, event.path_size, 1, stepper->flow);
}

static void add_new_mappings(struct stepper *stepper)
{
    struct text now = {0};
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/maps", stepper->pid);
    if (file_read(path, SIZE_MAX, &now) < 0)
        errx(1, "%s", failure_message());

    AUTO_FREE char *lines = mem_strdup(text_string(&now));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (!strstr(text_string(&stepper->mappings), line))
            add_mapping(stepper, line);
    text_release(&stepper->mappings);
    stepper->mappings = now;
}

static enum flow_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool direct = decoded->raw.imm[0].is_relative;

    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_TAKEN;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    case ZYDIS_CATEGORY_SYSCALL:
        return FLOW_SYSCALL;
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_BREAKPOINT;
    default:
        return FLOW_PLAIN;
    }
}

/* An interrupted system call runs again, although rip already points past it. */
static uint64_t next_address(const struct user_regs_struct *registers)
{
    int64_t result = (int64_t)registers->rax;
    bool restarts = (int64_t)registers->orig_rax >= 0 && result >= -516 && result <= -512;

    return registers->rip - (restarts ? SYSCALL_SIZE : 0);
}

static struct instruction next_instruction(const struct stepper *stepper)
{
    const uint64_t repeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    uint64_t address = next_address(&stepper->registers);
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecodedInstruction decoded;

    ssize_t size = pread(stepper->memory, bytes, sizeof(bytes), (off_t)address);
    if (size <= 0 || ZYAN_FAILED(ZydisDecoderDecodeInstruction(&stepper->decoder, NULL, bytes,
                                                               (size_t)size, &decoded)))
        errx(1, "no instruction at %" PRIx64, address);
    return (struct instruction){kind_of(&decoded), address, address + decoded.length,
                                decoded.attributes & repeats};
}

/* Returns the signal that stopped the program, or 0 if it has ended. */
static int resume(struct stepper *stepper, int request)
{
    trace(stepper, request, (void *)(intptr_t)stepper->pending_signal);
    stepper->pending_signal = 0;
    if (waitpid(stepper->pid, &stepper->status, 0) < 0)
        err(1, "waitpid");
    if (!WIFSTOPPED(stepper->status))
        return 0;
    if (stepper->status >> 16 == PTRACE_EVENT_EXEC)
        errx(1, "cannot follow an exec");
    trace(stepper, PTRACE_GETREGS, &stepper->registers);
    return WSTOPSIG(stepper->status);
}

static uint8_t swap_byte(const struct stepper *stepper, uint64_t address, uint8_t byte)
{
    uint8_t old;

    if (pread(stepper->memory, &old, 1, (off_t)address) != 1 ||
        pwrite(stepper->memory, &byte, 1, (off_t)address) != 1)
        err(1, "cannot patch %" PRIx64, address);
    return old;
}

/* Stepping a rep instruction would trap once for each iteration. */
static int run_to(struct stepper *stepper, uint64_t address)
{
    uint8_t original = swap_byte(stepper, address, INT3);
    int signal = resume(stepper, PTRACE_CONT);

    if (signal)
        swap_byte(stepper, address, original);
    if (signal == SIGTRAP) {
        stepper->registers.rip = address;
        trace(stepper, PTRACE_SETREGS, &stepper->registers);
    }
    return signal;
}

static bool has_entered_handler(const struct stepper *stepper)
{
    siginfo_t info;

    trace(stepper, PTRACE_GETSIGINFO, &info);
    return info.si_code == SIGTRAP;
}

static void retire(struct stepper *stepper, struct instruction instruction)
{
    struct flow_event event = {instruction.kind, .from = instruction.address,
                               .to = stepper->registers.rip, .next = instruction.next};

    if (!stepper->in_user_code)
        add_event(stepper, (struct flow_event){FLOW_RESUME, .to = instruction.address});
    stepper->in_user_code = event.kind != FLOW_SYSCALL && event.kind != FLOW_BREAKPOINT;
    stepper->instructions++;
    if (!stepper->in_user_code)
        event.to = 0;
    if (event.kind == FLOW_TAKEN && event.to == event.next)
        event.kind = FLOW_UNTAKEN;
    if (event.kind != FLOW_PLAIN)
        add_event(stepper, event);
}

static bool changes_mappings(uint64_t call)
{
    return call == SYS_mmap || call == SYS_mprotect || call == SYS_mremap || call == SYS_munmap;
}

static void step(struct stepper *stepper)
{
    struct instruction instruction = next_instruction(stepper);
    bool delivers = stepper->pending_signal;
    int signal = instruction.repeats && !delivers ? run_to(stepper, instruction.next)
                                                  : resume(stepper, PTRACE_SINGLESTEP);

    if (signal != SIGTRAP && !WIFEXITED(stepper->status)) {
        if (stepper->in_user_code)
            add_event(stepper, (struct flow_event){FLOW_ASYNC, .from = instruction.address});
        stepper->in_user_code = false;
        stepper->pending_signal = signal;
        return;
    }
    if (signal && delivers && has_entered_handler(stepper))
        return;
    if (instruction.repeats && stepper->registers.rip == instruction.address)
        return;

    retire(stepper, instruction);
    if (instruction.kind == FLOW_BREAKPOINT)
        stepper->pending_signal = SIGTRAP;
    if (signal && instruction.kind == FLOW_SYSCALL && changes_mappings(stepper->registers.orig_rax))
        add_new_mappings(stepper);
}

/* A step is a quarter quicker when it wakes no other CPU. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void start(struct stepper *stepper, char **command)
{
    char path[64];

    stepper->pid = fork();
    if (stepper->pid == 0) {
        trace(stepper, PTRACE_TRACEME, NULL);
        execvp(command[0], command);
        err(1, "%s", command[0]);
    }
    if (stepper->pid < 0 || waitpid(stepper->pid, &stepper->status, 0) < 0 ||
        !WIFSTOPPED(stepper->status))
        errx(1, "cannot start %s", command[0]);
    trace(stepper, PTRACE_SETOPTIONS, (void *)(PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC));
    trace(stepper, PTRACE_GETREGS, &stepper->registers);

    snprintf(path, sizeof(path), "/proc/%d/mem", stepper->pid);
    stepper->memory = open(path, O_RDWR);
    if (stepper->memory < 0)
        err(1, "%s", path);
}

int main(int count, char **words)
{
    if (count < 3)
        errx(2, "usage: pt_step FLOW PROGRAM [ARGUMENT...]");

    struct stepper stepper = {.flow = fopen(words[1], "we")};
    if (!stepper.flow)
        err(1, "%s", words[1]);
    ZydisDecoderInit(&stepper.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    stay_on_this_cpu();
    start(&stepper, words + 2);
    add_new_mappings(&stepper);
    while (WIFSTOPPED(stepper.status))
        step(&stepper);

    text_release(&stepper.mappings);
    if (ferror(stepper.flow) || fclose(stepper.flow) != 0)
        err(1, "%s", words[1]);
    return WIFEXITED(stepper.status) ? WEXITSTATUS(stepper.status) : 128 + WTERMSIG(stepper.status);
}

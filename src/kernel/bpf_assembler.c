#include "kernel/bpf_assembler.h"

#include "kernel/hooks.h"
#include "kernel/sysfs.h"

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define PROGRAM_NAME "perk"

void bpf_place(struct text *code, struct jumps jumps)
{
    struct bpf_insn *instructions = (struct bpf_insn *)code->bytes;

    for (size_t after = jumps.after_latest; after && !code->failed;) {
        size_t earlier = (uint16_t)instructions[after - 1].off;
        instructions[after - 1].off = (int16_t)(bpf_position(code) - after);
        after = earlier;
    }
}

void bpf_find_id(struct text *code, bool is_pid, int slot)
{
    struct {
        struct text code;
    } *c = (void *)code;
    struct stat space;

    if (!pid_namespace_find(&space)) {
        CALL(get_current_pid_tgid);
        if (is_pid)
            COMPUTE(BPF_RSH, R0, 32);
        else
            EMIT(BPF_ALU | BPF_X | BPF_MOV, R0, R0, 0, 0);
    } else {
        SET_WIDE(R1, 0, major(space.st_dev) << 20 | minor(space.st_dev));
        SET_WIDE(R2, 0, space.st_ino);
        POINT(R3, STACK, slot);
        COMPUTE(BPF_MOV, R4, sizeof(struct bpf_pidns_info));
        CALL(get_ns_current_pid_tgid);
        LOAD(BPF_W, R0, STACK, slot + (is_pid ? (int)offsetof(struct bpf_pidns_info, tgid) : 0));
    }
    STORE(BPF_DW, STACK, slot, R0);
}

int bpf_load(struct text *code, enum bpf_prog_type type)
{
    size_t count = bpf_position(code);

    code->size = 0;
    return text_status(code)
               ?: BPF(BPF_PROG_LOAD, given.prog_type = type, given.insns = (uintptr_t)code->bytes,
                      given.insn_cnt = count, given.license = (uintptr_t) "Dual MIT/GPL",
                      strcpy(given.prog_name, PROGRAM_NAME));
}

bool bpf_finds_tracers(void)
{
    union bpf_attr next;

    memset(&next, 0, sizeof(next));
    for (; syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &next, sizeof(next)) == 0;
         next.start_id = next.next_id) {
        struct bpf_prog_info info = {0};
        AUTO_CLOSE int program = BPF(BPF_PROG_GET_FD_BY_ID, given.prog_id = next.next_id);

        if (program >= 0 &&
            BPF(BPF_OBJ_GET_INFO_BY_FD, given.info.bpf_fd = program,
                given.info.info_len = sizeof(info), given.info.info = (uintptr_t)&info) == 0 &&
            (info.type == BPF_PROG_TYPE_KPROBE || info.type == BPF_PROG_TYPE_TRACEPOINT) &&
            strcmp(info.name, PROGRAM_NAME) != 0)
            return true;
    }
    return false;
}

int bpf_attach_to_forks(struct text *code)
{
    AUTO_CLOSE int program = bpf_load(code, BPF_PROG_TYPE_RAW_TRACEPOINT);

    TRY(program);
    return BPF(BPF_RAW_TRACEPOINT_OPEN, given.raw_tracepoint.name = (uintptr_t) "task_newtask",
               given.raw_tracepoint.prog_fd = program);
}

int bpf_attach_to_tracepoint(int program, uint64_t tracepoint_id)
{
    struct perf_event_attr attr = {PERF_TYPE_TRACEPOINT, sizeof(attr), tracepoint_id,
                                   .disabled = 1};
    int fd = KERNEL_CALL(perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    int result = fd < 0 ? fd : KERNEL_CALL(set_bpf, fd, program);

    if (result < 0 && fd >= 0)
        KERNEL_CALL(close, fd);
    return result < 0 ? kernel_failure(result, "attach a BPF program") : fd;
}

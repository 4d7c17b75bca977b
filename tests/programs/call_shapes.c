/* Spends a little time in each shape of stack that an unwinder meets. The chains are known. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SAMPLER_CLOCK
#define SAMPLER_CLOCK CLOCK_THREAD_CPUTIME_ID
#endif

#define FRAME __attribute__((noinline, used))

/* The store keeps a call from becoming a jump. */
#define CALL(call) ((call), sink++)

static volatile _Thread_local size_t sink;
static const char *volatile word = "word";

void without_rules(void (*callee)(void));
void cfa_in_saved_register(void (*callee)(void));

#ifdef __x86_64__
__asm__(".text\n"
        ".type without_rules, @function\n"
        "without_rules: push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret\n"
        ".size without_rules, . - without_rules\n"
        ".type cfa_in_saved_register, @function\n"
        "cfa_in_saved_register: .cfi_startproc\n"
        "lea 1f(%rip), %rax; jmp *%rax; 1:\n" /* so that only its rules tell its frame */
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
        "and $-256, %rsp; call *%rdi\n"
        "lea 1f(%rip), %rax; jmp *%rax; 1:\n"
        "mov %rbx, %rsp; .cfi_def_cfa_register %rsp\n"
        "pop %rbx; .cfi_def_cfa_offset 8\n"
        "ret; .cfi_endproc\n"
        ".size cfa_in_saved_register, . - cfa_in_saved_register\n");
#else
__asm__(
    ".text\n"
    ".type without_rules, %function\n"
    "without_rules: stp x29, x30, [sp, -64]!; mov x29, sp; blr x0\n"
    "ldp x29, x30, [sp], 64; ret\n"
    ".size without_rules, . - without_rules\n"
    ".type cfa_in_saved_register, %function\n"
    "cfa_in_saved_register: .cfi_startproc\n"
    "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, -8\n"
    "mov x19, sp; .cfi_def_cfa_register 19\n"
    "and sp, x19, -256; blr x0\n"
    "mov sp, x19; .cfi_def_cfa_register 31\n"
    "ldp x19, x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore 19; .cfi_restore 30\n"
    "ret; .cfi_endproc\n"
    ".size cfa_in_saved_register, . - cfa_in_saved_register\n");
#endif

FRAME static void leaf(void)
{
    sink++;
}

/* So short that most samples fall in a prologue or an epilogue. */
FRAME static void middle(void)
{
    CALL(leaf());
}

FRAME static void spin(void)
{
    for (int i = 0; i < 50; i++)
        CALL(middle());
}

FRAME static void plain(void)
{
    CALL(spin());
}

FRAME static void variable_frame(void)
{
    char *volatile bytes = alloca(16 + sink % 256);
    bytes[0] = 0;
    CALL(middle());
}

FRAME static void realigned(void)
{
    _Alignas(128) char fixed[128];
    char *volatile bytes[] = {fixed, alloca(16 + sink % 256)};
    bytes[0][0] = bytes[1][0] = 0;
    CALL(middle());
}

FRAME static void large_frame(void)
{
    char space[5000];
    char *volatile bytes = space;
    bytes[0] = 0;
    CALL(middle());
}

FRAME static void library_call(void)
{
    for (int i = 0; i < 50; i++)
        sink += strlen(word);
}

FRAME static void hand_written(void)
{
    CALL(without_rules(spin));
}

FRAME static void other_register(void)
{
    CALL(cfa_in_saved_register(spin));
}

FRAME static void handler(__attribute__((unused)) int number)
{
    for (int i = 0; i < 200; i++)
        CALL(spin());
}

FRAME static void signalled(void)
{
    CALL(raise(SIGUSR1));
}

FRAME static long milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME static void in_vdso(void)
{
    sink += milliseconds(CLOCK_MONOTONIC);
}

static long duration;

FRAME static void repeat(void (*shape)(void))
{
    long end = milliseconds(SAMPLER_CLOCK) + duration;

    while (milliseconds(SAMPLER_CLOCK) < end)
        for (int i = 0; i < (shape == signalled ? 1 : 500); i++)
            CALL(shape());
}

FRAME static void *thread_main(void *unused)
{
    CALL(repeat(plain));
    return unused;
}

FRAME static _Noreturn void finish(void)
{
    repeat(plain);
    _Exit(0);
}

/* The return address of its call lies past its end. */
FRAME static _Noreturn void never_returns(void)
{
    finish();
}

int main(int count, char **words)
{
    void (*const shapes[])(void) = {plain,       variable_frame, realigned,
                                    large_frame, library_call,   hand_written,
                                    signalled,   other_register, in_vdso};
    pthread_t thread;

    duration = count > 1 ? strtol(words[1], NULL, 10) : 20;
#ifdef ALTERNATE_STACK
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
#endif
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
        repeat(shapes[i]);
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
    never_returns();
}

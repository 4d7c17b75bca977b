/* Code for hand-built Intel PT traces to walk through, as 64-bit or 32-bit. It never runs. */
#ifdef __x86_64__
#define AX %rax
#define SYSTEM_CALL syscall
#else
#define AX %eax
#define SYSTEM_CALL int $0x80
#endif

        .globl _start
        .text
_start:         nop
caller:         call leaf
choice:         jz dispatch
untaken:        nop
dispatch:       jmp *AX

leaf:           nop
leaf_end:       ret

finish:         nop
exit:           SYSTEM_CALL

loop:           nop
loop_middle:    nop
loop_end:       jnz loop
loop_exit:      jmp *AX

transaction:    xbegin fallback
inside:         nop
commit:         xend
committed:      jmp finish
fallback:       jmp finish

write:          ptwrite %eax
written:        jmp finish

sleep:          mwait
awake:          jmp finish

own_address:    call popper
popper:         pop AX
popper_end:     ret

spin:           jmp spin

/* One instruction of ten bytes in 64-bit mode; in 32-bit mode, its last four hold a jump. */
either:         .byte 0x48, 0xb8, 0, 0, 0, 0
hidden:         jmp either_end
                nop
                nop
either_end:     jmp finish

/* A jump label, as the kernel has them: a no-op that is patched into a jump. */
site:           .byte 0x0f, 0x1f, 0x44, 0, 0
site_off:       jmp *AX
site_on:        jmp *AX
before_site:    jnz before_site
                jmp site

handler:        iret
erets:          .byte 0xf2, 0x0f, 0x01, 0xca
eretu:          .byte 0xf3, 0x0f, 0x01, 0xca
clac:           .byte 0x0f, 0x01, 0xca
after_clac:     jmp *AX

        .section .note.GNU-stack, "", @progbits

/* The rows of a function in this program, whose rules are written out below. */
#include "support/check.h"
#include "symbols/cfi.h"

#include "build_options.h"

#include <link.h>

#ifdef __x86_64__
enum {
    RBX = 3,
    RBP = 6,
    RSP = 7,
};

extern const char at_entry[], after_push[], early_return[], after_restore[], outermost[],
    no_rules[];

__asm__(".text\n"
        "at_entry: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "after_push: nop; pop %rbp; .cfi_remember_state; .cfi_def_cfa_offset 8\n"
        "early_return: ret; .cfi_restore_state\n"
        "after_restore: nop; .cfi_undefined %rip\n"
        "outermost: nop; .cfi_endproc\n"
        ".byte 0xff\n" /* with the next two bytes, it looks like a call */
        ".type no_rules, @function\n"
        "no_rules: push %rbp; mov %rsp, %rbp; leave; ret\n"
        ".size no_rules, . - no_rules\n");

static const struct symbol_options options;
static const struct binary_spec self = {BINARY_FILE, "/proc/self/exe", "exe"};

/* The first object is the program. */
static int to_offset(struct dl_phdr_info *object, __attribute__((unused)) size_t size, void *value)
{
    uint64_t *address = value;

    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            *address += part->p_offset - part->p_vaddr - object->dlpi_addr;
    }
    return 1;
}

static const struct cfi_row *row_at(struct binary *binary, const char *code)
{
    uint64_t offset = (uintptr_t)code;
    const struct cfi_row *row;

    dl_iterate_phdr(to_offset, &offset);
    assert_ok(binary_find_cfi_row(binary, offset, &row));
    return row;
}

static const struct cfi_rule *rule_for(const struct cfi_row *row, unsigned number)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == number)
            return &row->rules[i];
    return NULL;
}

TEST(rows_follow_the_directives)
{
    AUTO(binary) struct binary *binary = NULL;

    assert_ok(binary_new(&self, &options, &binary));
    const struct cfi_row *pushed = row_at(binary, after_push);
    require(pushed && pushed->cfa.base == RSP && pushed->cfa.offset == 16);
    const struct cfi_rule *rbp = rule_for(pushed, RBP);
    require(rbp && rbp->base == CFI_BASE_CFA && rbp->in_memory && rbp->offset == -16);
    assert_null(rule_for(pushed, RBX));

    const struct cfi_row *restored = row_at(binary, after_restore);
    require(restored && restored->cfa.offset == 16 && rule_for(restored, RBP));
    assert_true(pushed->goes_on && !restored->goes_on);
    assert_int_equal(row_at(binary, early_return)->cfa.offset, 8);
    assert_null(rule_for(row_at(binary, at_entry), RBP));
    assert_int_equal(row_at(binary, outermost)->kind, CFI_ROW_OUTERMOST);

    const struct cfi_row *inferred = row_at(binary, no_rules + 1);
#if HAVE_ZYDIS
    require(inferred && inferred->is_made_up);
    assert_int_equal(inferred->cfa.offset, 16);
#else
    assert_null(inferred);
#endif
}

RUN_TESTS(cmocka_unit_test(rows_follow_the_directives))
#else
TEST(needs_an_x86_64_machine)
{
    skip_because("needs x86-64");
}

RUN_TESTS(cmocka_unit_test(needs_an_x86_64_machine))
#endif

/* Rules that are worked out from instructions, against those that the compiler wrote. */
#include "support/check.h"
#include "symbols/call_site.h"
#include "symbols/cfi.h"
#include "symbols/cfi_instruction.h"

#include "build_options.h"

#include <dlfcn.h>

enum {
    FUNCTIONS = 400,
    PLACES_IN_EACH = 60,
    CODE_SIZE = 3 << 19,
};

struct trial {
    struct binary *binary;
    const struct unwind_machine *machine;
    enum cfi_source source;
    size_t places, inferred, compared;
    bool differs; /* somewhere in the present function */
};

/* How far below the CFA the register is saved, or 0. */
static int64_t depth_of(const struct cfi_row *row, unsigned number)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == number && row->rules[i].base == CFI_BASE_CFA)
            return -row->rules[i].offset;
    return 0;
}

static void compare_at(struct trial *trial, uint64_t offset)
{
    const struct cfi_row *truth, *found;

    assert_ok(binary_find_cfi_row(trial->binary, offset, &truth));
    if (!truth || truth->kind != CFI_ROW_CALL)
        return;
    assert_ok(binary_find_cfi_row_from(trial->binary, trial->source, offset, &found));
    trial->places++;
    trial->inferred += found != NULL;

    /* With a frame pointer either register will do, and a saved link register has two places. */
    if (!found || found->cfa.base != truth->cfa.base || found->cfa.in_memory)
        return;
    int64_t depth = depth_of(found, truth->return_column);
    int64_t true_depth = depth_of(truth, truth->return_column);
    trial->compared++;
    if (found->cfa.offset != truth->cfa.offset || (depth && true_depth && depth != true_depth))
        trial->differs = true;
}

/* Follows the function from its start, so that it meets neither padding nor data. */
static void compare_in(struct trial *trial, const struct symbol *function, uint64_t *seed)
{
    uint64_t offset = function->start;

    for (int i = 0; i < PLACES_IN_EACH && offset - function->start < function->size; i++) {
        uint8_t bytes[CFI_MAX_INSTRUCTION_SIZE] = {0};
        struct call_site call;

        assert_ok(binary_read_code(trial->binary, offset, bytes, sizeof(bytes)));
        struct cfi_instruction instruction = cfi_decode(trial->machine, bytes, sizeof(bytes));
        compare_at(trial, offset);
        if (instruction.flow == CFI_FLOW_STOP || instruction.flow == CFI_FLOW_RETURN)
            return;
        if (instruction.flow == CFI_FLOW_CALL) {
            assert_ok(binary_find_call_before(trial->binary, offset + instruction.size, &call));
            assert_true(is_call(call));
            compare_at(trial, offset + instruction.size - 1);
        }
        bool is_taken = instruction.flow == CFI_FLOW_JUMP ||
                        (instruction.flow == CFI_FLOW_BRANCH && random_below(seed, 2));
        offset += is_taken ? instruction.distance : instruction.size;
    }
}

static void check_library(const char *path, enum cfi_source source, size_t least_percent)
{
    struct symbol_options options = {0};
    AUTO(binary) struct binary *binary = NULL;
    uint64_t seed = 1;
    unsigned machine, wrong = 0;

    assert_ok(binary_new(&(struct binary_spec){BINARY_FILE, path, path}, &options, &binary));
    assert_ok(binary_code_machine(binary, &machine));
    struct trial trial = {binary, unwind_machine_of_code(machine), source};
    if (!trial.machine || (machine != EM_AARCH64 && !HAVE_ZYDIS)) {
        binary_free(TAKE(binary));
        print_message("%s is not installed, or perk was built without Zydis\n", path);
        skip();
        return;
    }
    for (int found = 0, tries = 0; found < FUNCTIONS && tries < 100 * FUNCTIONS; tries++) {
        const struct symbol *function;

        assert_ok(binary_find_symbol(binary, random_below(&seed, CODE_SIZE), &function));
        if (function && !strchr(function->name, '@')) {
            compare_in(&trial, function, &seed);
            found++;
            if (trial.differs)
                print_message("the rules of %s differ\n", function->name);
            wrong += trial.differs;
            trial.differs = false;
        }
    }
    assert_true(trial.compared > 1000 && trial.inferred * 100 >= trial.places * least_percent);
    /* A few hand-written functions of the library have rules that ignore their pushes. */
    assert_true(wrong <= FUNCTIONS / 100);
}

TEST(this_machines_c_library)
{
    Dl_info library;

    require(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    check_library(library.dli_fname, CFI_FROM_CODE, 95);
    check_library(library.dli_fname, CFI_FROM_PROLOGUE, 80);
}

TEST(the_c_library_of_arm64)
{
    const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";

    check_library(path, CFI_FROM_CODE, 95);
    check_library(path, CFI_FROM_PROLOGUE, 80);
}

RUN_TESTS(cmocka_unit_test(this_machines_c_library), cmocka_unit_test(the_c_library_of_arm64))

#include "symbols/code.h"

#include "symbols/binary_internal.h"
#include "symbols/image.h"
#include "symbols/jit_dump.h"
#include "symbols/kernel_code.h"

/* libelf is not asked again once the bytes are known, so any thread can read them. */
struct code {
    struct image image;
    const char *bytes;
    size_t size;
};

void code_free(struct code *code)
{
    if (code)
        image_close(&code->image);
    free(code);
}
DEFINE_AUTO(code)

static int load_code(struct binary *binary)
{
    AUTO(code) struct code *code = mem_new(struct code);
    if (!code)
        return -ENOMEM;

    const struct jit_dump *dump = NULL;
    if (binary->spec.kind == BINARY_JIT_DUMP)
        TRY(binary_jit_dump(binary, &dump));
    if (dump)
        *code = (struct code){.bytes = (const char *)dump->bytes, .size = dump->size};
    else
        TRY(image_open(binary, IMAGE_CODE, &code->image));
    if (code->image.elf)
        code->bytes = elf_rawfile(code->image.elf, &code->size);
    if (code->bytes)
        binary->code = TAKE(code);
    return 0;
}

static int load_kernel_code(struct binary *binary)
{
    return kernel_code_open(binary, &binary->kernel_code);
}

int binary_read_code(struct binary *binary, uint64_t offset, uint8_t *bytes, size_t size)
{
    if (binary->spec.kind == BINARY_KERNEL || binary->spec.kind == BINARY_MODULE) {
        TRY(binary_load_once(binary, &binary->code_once, load_kernel_code));
        const struct kernel_code *code = binary->kernel_code;
        return code ? (int)kernel_code_read(code, offset, bytes, size) : 0;
    }
    TRY(binary_load_once(binary, &binary->code_once, load_code));

    const struct code *code = binary->code;
    if (!code || offset >= code->size)
        return 0;
    size = MIN(size, code->size - offset);
    memcpy(bytes, code->bytes + offset, size);
    return (int)size;
}

/* The input is a process's memory, with a library's header at address 0. */
#include "record/keep/witness.h"
#include "support/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char path[32];
    AUTO_CLOSE int memory = file_in_memory(bytes, size, path);
    AUTO_CLOSE int rebuilt = loaded_image_rebuild(memory, 0);

    return 0;
}

/* Spends CPU time in system calls on a BPF map, and prints how much. usage: bpf_map_calls SECONDS
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    KEY_BYTES = 256
};

static struct {
    uint32_t bits;
    char bytes[KEY_BYTES];
} key;

int main(int count, char **words)
{
    static union bpf_attr create, call;
    static uint32_t value;

    if (count < 2)
        return 2;
    create.map_type = BPF_MAP_TYPE_LPM_TRIE;
    create.map_flags = BPF_F_NO_PREALLOC;
    create.key_size = sizeof(key);
    create.value_size = sizeof(value);
    create.max_entries = KEY_BYTES;
    call.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
    call.key = (uintptr_t)&key;
    call.value = (uintptr_t)&value;

    /* The trie becomes a list, so a lookup spends nearly all of its time in the map. */
    while (key.bits++ < KEY_BYTES)
        syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &call, sizeof(call));

    clock_t end = (clock_t)(strtod(words[1], NULL) * CLOCKS_PER_SEC);
    while (clock() < end) {
        for (int i = 0; i < 100; i++) {
            if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &call, sizeof(call)) < 0)
                return 1;
        }
    }
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}

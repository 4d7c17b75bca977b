/*
 * What a tracepoint's print format needs to compile outside the kernel. test_print_formats.py adds
 * a function for each format. Each sample on stdin yields a line of conversions on stdout.
 */
#include <arpa/inet.h>
#include <linux/types.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef unsigned gfp_t;
typedef int __kernel_rwf_t;
#define dev_t u32

struct name {
    unsigned long value;
    const char *text;
};

static char scratch[1 << 16];
static char *scratch_end;
static sigjmp_buf after_trap;

static void add(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scratch_end += vsprintf(scratch_end, format, arguments);
    va_end(arguments);
}

static const char *finish(const char *start)
{
    *scratch_end++ = '\0';
    return start;
}

/* perf leaves out a name for 0, which the kernel puts before any other flag. */
static const char *flags(unsigned long value, const char *separator, const struct name *names)
{
    const char *start = scratch_end;
    int count = 0;

    for (; names->text && value; names++) {
        if (names->value && !(names->value & ~value)) {
            add("%s%s", count++ ? separator : "", names->text);
            value ^= names->value;
        }
    }
    if (value)
        add("%s%#lx", count ? separator : "", value);
    return finish(start);
}

/* perf shows a number that has no name with the bits of its type, and the kernel with 64. */
static const char *symbolic(unsigned long value, unsigned long bits, const struct name *names)
{
    const char *start = scratch_end;

    for (; names->text; names++)
        if (names->value == value)
            return names->text;
    add("0x%lx", value & bits);
    return finish(start);
}

static const char *hex(const void *bytes, int count, const char *separator)
{
    const char *start = scratch_end;

    for (int i = 0; i < count; i++)
        add("%s%02x", i ? separator : "", ((const u8 *)bytes)[i]);
    return finish(start);
}

static const char *array(const void *bytes, int count, size_t size)
{
    const char *start = scratch_end;

    add("{");
    for (int i = 0; i < count; i++) {
        unsigned long element = 0;
        memcpy(&element, (const u8 *)bytes + i * size, size);
        add(i ? ",0x%lx" : "0x%lx", element);
    }
    add("}");
    return finish(start);
}

static const char *bit_list(const void *bytes, int count)
{
    const char *start = scratch_end;

    for (int bit = 0, first = -1; bit <= count; bit++) {
        bool is_set = bit < count && ((const u8 *)bytes)[bit / 8] & 1 << bit % 8;
        if (is_set && first < 0)
            first = bit;
        if (is_set || first < 0)
            continue;
        add(scratch_end > start ? ",%d" : "%d", first);
        if (bit - 1 > first)
            add("-%d", bit - 1);
        first = -1;
    }
    return finish(start);
}

static const char *ip(int family, const void *bytes)
{
    static char text[INET6_ADDRSTRLEN];
    return inet_ntop(family, bytes, text, sizeof(text));
}

static void print_socket_address(const void *bytes)
{
    const struct sockaddr_in *four = bytes;
    const struct sockaddr_in6 *six = bytes;

    if (four->sin_family == AF_INET)
        printf("%s:%d", ip(AF_INET, &four->sin_addr), ntohs(four->sin_port));
    else if (four->sin_family == AF_INET6)
        printf("[%s]:%d", ip(AF_INET6, &six->sin6_addr), ntohs(six->sin6_port));
    else
        printf("(einval)");
}

static void print_uuid(const void *bytes)
{
    const u8 *id = bytes;
    printf("%s-%s-%s-%s-%s", hex(id, 4, ""), hex(id + 4, 2, ""), hex(id + 6, 2, ""),
           hex(id + 8, 2, ""), hex(id + 10, 6, ""));
}

/* The test points each field that is a string at the same one in the kernel. */
static const char *string(const void *pointer)
{
    return (intptr_t)pointer < 0 ? "in the kernel" : pointer;
}

#define BITS_OF(value) (-1UL >> (64 - 8 * sizeof(value)))
#define __get_dynamic_array(field) ((void *)REC + (REC->__data_loc_##field & 0xffff))
#define __get_dynamic_array_len(field) (REC->__data_loc_##field >> 16)
#define __get_str(field) ((char *)__get_dynamic_array(field))
#define __get_sockaddr __get_dynamic_array
#define __get_cpumask(field) \
    bit_list(__get_dynamic_array(field), 8 * __get_dynamic_array_len(field))
#define __print_flags(value, separator, ...)                                    \
    flags((value)&BITS_OF(value), separator, ({                                 \
              static const struct name all[] = {__VA_ARGS__ __VA_OPT__(, ){0}}; \
              all;                                                              \
          }))
#define __print_symbolic(value, ...)                                               \
    symbolic(value, BITS_OF(value), ({                                             \
                 static const struct name all[] = {__VA_ARGS__ __VA_OPT__(, ){0}}; \
                 all;                                                              \
             }))
#define __print_flags_u64 __print_flags
#define __print_symbolic_u64 __print_symbolic
#define __print_hex(bytes, count) hex(bytes, count, " ")
#define __print_hex_str(bytes, count) hex(bytes, count, "")
#define __print_array array
#define __print_dynamic_array(field, size) \
    array(__get_dynamic_array(field), __get_dynamic_array_len(field) / (size), size)

/* A conversion ends with \1. One that C leaves undefined traps, and is \2. */
#define CONVERT(...)                   \
    if (sigsetjmp(after_trap, 0) == 0) \
        __VA_ARGS__;                   \
    else                               \
        putchar('\2');                 \
    putchar('\1');

static void on_trap(int number)
{
    siglongjmp(after_trap, number);
}

extern void (*const formats[])(void *record);

int main(void)
{
    static u64 record[1 << 13];
    struct sigaction action = {.sa_handler = on_trap, .sa_flags = SA_NODEFER};

    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    for (u32 head[2]; fread(head, sizeof(head), 1, stdin) && fread(record, head[1], 1, stdin);) {
        scratch_end = scratch;
        formats[head[0]](record);
        putchar('\3');
    }
    return 0;
}

#undef sa_handler /* which is also a field */

#include "format/tracepoint/types.h"

enum {
    AS_LONG = 0
};

/* Those that are the same in every kernel. */
static const struct {
    const char *names;
    uint8_t size;
    bool is_signed;
} TYPEDEFS[] = {
    {" u8 uint8_t u_int8_t u_char unchar void ", 1},
    {" s8 int8_t ", 1, true},
    {" u16 le16 be16 sum16 uint16_t u_int16_t ushort u_short umode_t ", 2},
    {" s16 int16_t ", 2, true},
    {" u32 le32 be32 wsum uint32_t u_int32_t uint u_int dev_t uid_t gid_t gfp_t fmode_t blk_opf_t "
     "vm_fault_t ",
     4},
    {" s32 int32_t pid_t clockid_t kernel_rwf_t ", 4, true},
    {" u64 le64 be64 uint64_t u_int64_t ", 8},
    {" s64 int64_t loff_t time64_t ktime_t ", 8, true},
    {" size_t uintptr_t ulong u_long pgoff_t ", AS_LONG},
    {" ssize_t ptrdiff_t intptr_t off_t ", AS_LONG, true},
};

void c_take_qualifiers(struct c_lexer *lexer)
{
    while (lexer->token.kind == C_WORD) {
        if (c_lexer_accept(lexer, "__attribute__"))
            c_lexer_skip(lexer);
        else if (c_token_is_in(lexer->token, " const volatile static register __user __force "))
            c_lexer_take(lexer);
        else
            break;
    }
}

static bool find_typedef(struct c_token name, const struct c_dialect *dialect, struct c_type *type)
{
    struct c_token bare = name;

    c_token_strip(&bare, "__");
    for (size_t i = 0; i < COUNT_OF(TYPEDEFS); i++) {
        if (c_token_is_in(bare, TYPEDEFS[i].names)) {
            *type = (struct c_type){TYPEDEFS[i].size ?: dialect->long_size, TYPEDEFS[i].is_signed};
            return true;
        }
    }
    for (size_t i = 0; i < dialect->typedef_count; i++) {
        if (c_token_equals(name, dialect->typedefs[i].name)) {
            *type = dialect->typedefs[i].type;
            return true;
        }
    }
    return false;
}

/* Takes words such as `unsigned long int`, in any order. */
static struct c_type take_keywords(struct c_lexer *lexer, const struct c_dialect *dialect)
{
    struct c_type type = C_INT;
    bool has_sign = false, has_long = false;

    for (;; c_take_qualifiers(lexer)) {
        if (c_token_is_in(lexer->token, " signed unsigned ")) {
            has_sign = true;
            type.is_signed = c_token_is(c_lexer_take(lexer), "signed");
        } else if (c_lexer_accept(lexer, "long")) {
            type.size = has_long ? 8 : dialect->long_size;
            has_long = true;
        } else if (c_lexer_accept(lexer, "short")) {
            type.size = 2;
        } else if (c_lexer_accept(lexer, "char")) {
            type.size = 1;
        } else if (!c_lexer_accept(lexer, "int")) {
            break;
        }
    }
    type.is_char = type.size == 1 && !has_sign;
    if (type.is_char)
        type.is_signed = dialect->char_is_signed;
    return type;
}

bool c_take_base_type(struct c_lexer *lexer, const struct c_dialect *dialect, struct c_type *type)
{
    *type = (struct c_type){0};
    c_take_qualifiers(lexer);
    if (lexer->token.kind != C_WORD)
        return false;

    if (c_token_is_in(lexer->token, " unsigned int long char short signed ")) {
        *type = take_keywords(lexer, dialect);
        return true;
    }
    if (c_token_is_in(lexer->token, " bool _Bool "))
        *type = (struct c_type){.size = 1, .is_bool = true};
    else if (c_lexer_accept(lexer, "enum"))
        type->size = C_INT.size;
    else if (!c_lexer_accept(lexer, "struct") && !c_lexer_accept(lexer, "union") &&
             !find_typedef(lexer->token, dialect, type))
        return false;
    c_lexer_skip(lexer);
    return true;
}

void c_take_stars(struct c_lexer *lexer, struct c_type *type)
{
    for (c_take_qualifiers(lexer); c_lexer_accept(lexer, "*"); c_take_qualifiers(lexer))
        type->stars += type->stars < UINT8_MAX;
}

bool c_integer_constant(struct c_token token, const struct c_dialect *dialect, uint64_t *value,
                        struct c_type *type)
{
    bool is_decimal = *token.text != '0', is_unsigned = false;
    unsigned longs = 0;

    if (!c_token_take_integer(&token, value))
        return false;
    while (token.size) {
        if (c_token_strip(&token, "U") || c_token_strip(&token, "u"))
            is_unsigned = true;
        else if (c_token_strip(&token, "L") || c_token_strip(&token, "l"))
            longs++;
        else
            return false;
    }

    /* It has the first type that holds it, but a decimal one stays signed. */
    uint8_t size = longs > 1 ? 8 : longs ? dialect->long_size : 4;
    if (*value > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
        size = 8;
    *type = (struct c_type){size, !is_unsigned && !(*value >> (8 * size - 1))};
    return true;
}

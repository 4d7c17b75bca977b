/* From a variable and its members to the loads that get the value. */
#include "symbols/dwarf_places.h"

#include "base/leb128.h"
#include "symbols/die_types.h"
#include "symbols/function_offset.h"
#include "symbols/sources_internal.h"

enum {
    LARGEST_IN_REGISTERS = 16
};

typedef VEC(struct die) die_list;

struct value_search {
    struct executable *program;
    const struct dwarf_place *place;
    bool is_call;
    struct die type;   /* of the value so far; its tag is 0 for void */
    struct fetch path; /* from the variable, whose own load is the first */
};

/* Types */

static bool is_float(const struct die *type)
{
    uint64_t encoding = die_number(type, AT_ENCODING);
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
}

static bool is_scalar(const struct die *type)
{
    uint64_t size = die_byte_size(type);

    return (die_is_pointer(type) || type->tag == DW_TAG_base_type ||
            type->tag == DW_TAG_enumeration_type) &&
           (size == 1 || size == 2 || size == 4 || size == 8);
}

/* As perf writes it, without qualifiers. */
static int add_type_name(const struct die *die, struct text *text)
{
    char marks[2 * DEEPEST_TYPE + 1];
    struct die type;

    TRY(die_unqualified_type(die, &type));
    TRY(die_strip_type(&type, marks));
    const char *name = die_string(&type, AT_NAME);
    if (die_has_members(&type) || type.tag == DW_TAG_enumeration_type)
        text_printf(text, "%s %s",
                    type.tag == DW_TAG_union_type ? "union"
                    : die_has_members(&type)      ? "struct"
                                                  : "enum",
                    name ?: "{...}");
    else
        text_add(text, name ?: type.tag ? "(function_type)" : "void");
    text_add(text, marks);
    return 0;
}

/* Variables */

static int name_of(const struct die *die, const char **name)
{
    struct die holder;

    TRY(die_inherit(die, AT_NAME, &holder));
    *name = die_string(&holder, AT_NAME) ?: "";
    return 0;
}

/* Adds what a unit or a function defines, and its blocks at the address. `tag` 0 is variables. */
static int collect(struct dwarf_unit *unit, uint64_t offset, uint64_t address, uint64_t tag,
                   die_list *list)
{
    struct die_walk walk;
    struct die die;

    TRY(die_walk_begin(unit, offset, &walk));
    while (die_walk_next(&walk, &die)) {
        bool is_variable = die.tag == DW_TAG_variable || die.tag == DW_TAG_formal_parameter;

        if (!die.depth || die.tag == DW_TAG_namespace ||
            die.tag == DW_TAG_GNU_formal_parameter_pack ||
            (die.tag == DW_TAG_lexical_block && die_covers(&die, address)))
            continue;
        if ((tag ? die.tag == tag : is_variable) && !die_has(&die, AT_DECLARATION))
            TRY(vec_push(list, die));
        die_walk_skip_children(&walk, &die);
    }
    return 0;
}

/* Returns how many have that name, or that and their namespace, and yields the last. */
static int find_last(const die_list *list, const char *wanted, struct die *found)
{
    bool is_qualified = strstr(wanted, "::");
    int count = 0;

    vec_each(die, list) {
        const char *name;

        TRY(is_qualified ? die_function_name(die, &name) : name_of(die, &name));
        int is_match = is_qualified ? symbol_is_called(name ?: "", wanted) : !strcmp(name, wanted);
        TRY(is_match);
        if (is_match)
            *found = *die;
        count += is_match;
    }
    return count;
}

/* The same for an external variable or a type, in the first unit that defines one. */
static int find_anywhere(struct executable *program, uint64_t tag, const char *name,
                         struct die *found)
{
    vec_each(unit, &program->sources->units->all) {
        AUTO_VEC die_list list = {0};
        struct die holder;

        TRY(sources_find_entries(program->sources, unit));
        TRY(collect(unit->unit, unit->offset, 0, tag, &list));
        int is_found = find_last(&list, name, found);
        TRY(is_found);
        if (is_found)
            TRY(die_inherit(found, AT_EXTERNAL, &holder));
        if (is_found && (tag || die_has(&holder, AT_EXTERNAL)))
            return is_found;
    }
    return 0;
}

/* A copy of a function lists only some of the variables that its origin has. */
static int collect_locals(const struct dwarf_place *place, die_list *list)
{
    struct die origin;

    TRY(scope_read(&(struct scope){place->unit, place->scope}, &origin));
    int has_origin = die_follow(&origin, AT_ORIGIN);
    TRY(has_origin);
    if (has_origin)
        TRY(collect(origin.unit, origin.offset, 0, 0, list));
    return collect(place->unit, place->scope, place->address, 0, list);
}

static int find_variable(const struct value_search *search, const char *wanted, struct die *found)
{
    const struct dwarf_place *place = search->place;
    AUTO_VEC die_list locals = {0};
    AUTO_VEC die_list globals = {0};

    /* An inner one hides the others. */
    TRY(collect_locals(place, &locals));
    int count = find_last(&locals, wanted, found);
    if (count)
        return count;
    TRY(collect(place->unit, place->unit->root, 0, 0, &globals));
    count = find_last(&globals, wanted, found) ?: find_anywhere(search->program, 0, wanted, found);
    if (count > 1)
        return failure(EINVAL, "several namespaces have such a variable; write it as in a::%.100s",
                       wanted);
    return count ?: failure(ENOENT, "no such variable is in scope; 'perk probe -V' lists them");
}

/* Members */

/* Returns 1 and adds to `offset`, or 0. Looks in members without a name and in base classes too. */
static int find_member(const struct die *type, const char *wanted, int depth, struct die *member,
                       uint64_t *offset)
{
    struct die_walk walk;
    struct die child, inner;

    TRY(die_walk_begin(type->unit, type->offset, &walk));
    /* A member of its own hides one that it inherits, and comes later. */
    int result = 0;
    for (uint64_t start = *offset; depth < DEEPEST_TYPE && die_walk_next_child(&walk, &child);) {
        const char *name = die_string(&child, AT_NAME);
        uint64_t at;

        if (!die_member_offset(&child, &at))
            continue;
        at += start;
        int is_found = name && !strcmp(name, wanted);
        if (is_found) {
            *member = child;
        } else if (!name) {
            TRY(die_real_type(&child, &inner));
            TRY(is_found = inner.offset == type->offset || !die_has_members(&inner)
                               ? 0
                               : find_member(&inner, wanted, depth + 1, member, &at));
        }
        *offset = is_found ? at : *offset;
        result |= is_found;
    }
    return result;
}

static int follow_pointer(struct value_search *search)
{
    TRY(fetch_add_load(&search->path, 0));
    TRY(die_real_type(&search->type, &search->type));

    const char *name = die_string(&search->type, AT_NAME);
    struct die complete;
    if (!name || !die_has(&search->type, AT_DECLARATION))
        return 0;
    int is_found = find_anywhere(search->program, search->type.tag, name, &complete);
    search->type = is_found == 1 ? complete : search->type;
    return is_found;
}

static int take_member(struct value_search *search, const char *name)
{
    struct fetch *path = &search->path;
    struct die member;

    if (die_is_pointer(&search->type))
        TRY(follow_pointer(search));
    uint64_t *offset = &path->offsets[path->load_count - 1];
    int is_found =
        die_has_members(&search->type) ? find_member(&search->type, name, 0, &member, offset) : 0;
    if (is_found <= 0)
        return is_found
                   ?: failure(ENOENT, "'%.100s' has no member '%.100s'",
                              die_string(&search->type, AT_NAME) ?: "its type", name);
    TRY(die_real_type(&member, &search->type));

    uint64_t size = die_byte_size(&search->type), bit = die_first_bit(&member, size);
    if (!(path->bit_count = die_number(&member, AT_BIT_SIZE)) || !size || size > sizeof(uint64_t))
        return 0;
    *offset += bit / (8 * size) * size;
    path->bit_offset = bit % (8 * size);
    return path->bit_offset + path->bit_count <= 8 * size && bit <= INT64_MAX
               ? 0
               : failure(ENOTSUP, "its bits are in two words");
}

static int take_element(struct value_search *search, uint64_t index)
{
    unsigned dimensions = 0;
    struct die_walk walk;
    struct die child;

    if (die_is_pointer(&search->type)) {
        TRY(follow_pointer(search));
    } else if (search->type.tag == DW_TAG_array_type) {
        TRY(die_walk_begin(search->type.unit, search->type.offset, &walk));
        while (die_walk_next_child(&walk, &child))
            dimensions++;
        TRY(die_real_type(&search->type, &search->type));
    } else {
        return failure(EINVAL, "it is neither an array nor a pointer");
    }
    if (dimensions > 1 || (index && !die_byte_size(&search->type)))
        return failure(ENOTSUP, "its elements are arrays, or have no size");
    search->path.offsets[search->path.load_count - 1] += index * die_byte_size(&search->type);
    return 0;
}

static int take_steps(struct value_search *search, const char *rest)
{
    while (*rest) {
        char *end = NULL;
        uint64_t index = *rest == '[' ? (uint64_t)strtoll(rest + 1, &end, 0) : 0;

        if (die_is_reference(&search->type))
            TRY(follow_pointer(search));
        if (end && end > rest + 1 && *end == ']') {
            TRY(take_element(search, index));
            rest = end + 1;
        } else if (*rest == '.' || starts_with(rest, "->")) {
            rest += *rest == '.' ? 1 : 2;
            AUTO_FREE char *name = TRY_MEMORY(mem_strndup(rest, strcspn(rest, ".-[")));
            TRY(take_member(search, name));
            rest += strlen(name);
        } else {
            return failure(EINVAL, "write ->MEMBER, .MEMBER or [NUMBER], not '%.100s'", rest);
        }
    }
    return 0;
}

/* Locations */

static int refuse_unstored(void)
{
    return failure(ENOTSUP, "the function has yet to store it; probe a line, with 'perk probe'");
}

/* DWARF may only say where a function will store a parameter. Until then the ABI tells. */
static int find_as_passed(const struct value_search *search, const struct die *wanted,
                          struct fetch *fetch)
{
    const struct dwarf_place *place = search->place;
    unsigned machine = search->program->machine;
    AUTO_VEC die_list parameters = {0};
    struct die function, type;
    uint64_t index = 0, floats = 0;

    TRY(scope_read(&(struct scope){place->unit, place->function}, &function));
    TRY(die_real_type(&function, &type));
    /* The address for a large result comes first. In C++ a small one may be treated alike. */
    if (die_has_members(&type) && machine != EM_AARCH64) {
        index = die_byte_size(&type) > LARGEST_IN_REGISTERS || machine == EM_386;
        if (!index && !dwarf_unit_is_c(place->unit))
            return refuse_unstored();
    }
    TRY(collect(place->unit, place->function, 0, DW_TAG_formal_parameter, &parameters));
    vec_each(parameter, &parameters) {
        TRY(die_real_type(parameter, &type));
        /* clang drops the parameters that a static function does not need. */
        if (!search->is_call || !is_scalar(&type) || !die_has(parameter, AT_LOCATION) ||
            floats == 8 || (machine == EM_386 && (die_byte_size(&type) == 8 || is_float(&type))))
            break;
        if (parameter->offset == wanted->offset)
            return is_float(&type) ? refuse_unstored() : fetch_of_argument(machine, index, fetch);
        *(is_float(&type) ? &floats : &index) += 1;
    }
    return refuse_unstored();
}

static int locate(const struct value_search *search, const struct die *variable,
                  struct fetch *fetch)
{
    const struct dwarf_place *place = search->place;
    struct cursor whole = die_block(variable, AT_LOCATION);
    uint8_t first = cursor_u8(&whole);
    struct die function;

    /* What is above the frame has been put there by the caller. */
    TRY(scope_read(&(struct scope){place->unit, place->function}, &function));
    struct cursor base = die_block(&function, AT_FRAME_BASE);
    bool is_passed = first == DW_OP_fbreg && cursor_u8(&base) == DW_OP_call_frame_cfa &&
                     cursor_sleb128(&whole) >= 0;

    if (place->starts_scope && place->scope == place->function && !is_passed &&
        (first == DW_OP_fbreg || (first >= DW_OP_breg0 && first <= DW_OP_breg31)))
        return variable->tag == DW_TAG_formal_parameter ? find_as_passed(search, variable, fetch)
                                                        : refuse_unstored();
    return fetch_of_variable(search->program, place, variable, search->path.offsets[0], fetch);
}

/* Where the value ends: at a string's first character, or at a number. */
static int finish_path(struct value_search *search, bool is_string)
{
    struct die *type = &search->type;
    uint64_t encoding;

    if (die_is_reference(type))
        TRY(follow_pointer(search));
    if (is_string && !die_is_pointer(type) && type->tag != DW_TAG_array_type)
        return failure(EINVAL, "a string must be an array or a pointer");
    if (is_string)
        return die_is_pointer(type) ? fetch_add_load(&search->path, 0) : 0;
    if (!is_scalar(type))
        return failure(EINVAL, "it is no number or pointer; name a member or an element, or add "
                               ":string to an array");
    encoding = die_number(type, AT_ENCODING);
    search->path.size = die_byte_size(type);
    search->path.style = die_is_pointer(type) || is_float(type) ? 'x' : 'u';
    if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        search->path.style = 's';
    return 0;
}

int dwarf_find_value(struct executable *program, const struct dwarf_place *place,
                     const char *expression, bool is_string, bool is_call, struct fetch *fetch)
{
    struct value_search search = {program, place, is_call, .path.load_count = 1};
    AUTO_FREE char *name = TRY_MEMORY(mem_strndup(expression, strcspn(expression, ".-[")));
    bool is_result = !strcmp(name, "$retval");
    struct die variable;

    if (!place->scope)
        return failure(ENODATA, "the debug information does not describe that code");
    TRY(is_result ? scope_read(&(struct scope){place->unit, place->function}, &variable)
                  : find_variable(&search, name, &variable));
    TRY(die_real_type(&variable, &search.type));
    *fetch = (struct fetch){FETCH_REGISTER, 0, .style = 'x', .size = place->unit->address_size};
    if (is_result && !search.type.tag && !expression[strlen(name)])
        return is_string ? fetch_add_load(fetch, 0) : 0;
    if (is_result && (!is_scalar(&search.type) || is_float(&search.type) ||
                      die_byte_size(&search.type) > fetch->size))
        return failure(ENOTSUP, "the function returns no integer or pointer in one register");

    TRY(take_steps(&search, expression + strlen(name)));
    TRY(finish_path(&search, is_string));
    if (!is_result)
        TRY(locate(&search, &variable, fetch));
    for (unsigned i = 1; i < search.path.load_count; i++)
        TRY(fetch_add_load(fetch, search.path.offsets[i]));
    if (fetch->addend || (!fetch->load_count && (is_string || fetch->base == FETCH_ADDRESS)))
        return failure(ENOTSUP, "it is in no register or memory there, only computed from them");
    fetch->style = search.path.style;
    fetch->size = search.path.size;
    fetch->bit_count = search.path.bit_count;
    fetch->bit_offset = search.path.bit_offset;
    return 0;
}

static int describe_variable(const struct value_search *search, const struct die *die,
                             struct dwarf_variable *variable)
{
    unsigned general_registers = search->program->machine == EM_AARCH64 ? 32 : 16;
    struct die_ranges locations = die_locations_begin(die, AT_LOCATION);
    AUTO_TEXT struct text type = {0};
    struct fetch fetch;

    *variable = (struct dwarf_variable){.is_parameter = die->tag == DW_TAG_formal_parameter,
                                        .has_location_list = die_ranges_next(&locations),
                                        .unit = die->unit,
                                        .offset = die->offset};
    TRY(name_of(die, &variable->name));
    int result = locate(search, die, &fetch);
    TRY(result == -ENOMEM ? result : add_type_name(die, &type));
    variable->is_readable =
        result >= 0 && (fetch.base != FETCH_REGISTER || fetch.number < general_registers);
    variable->type = TRY_MEMORY(arena_strdup(&search->program->strings, text_string(&type)));
    return text_status(&type);
}

int dwarf_list_externs(struct executable *program, const struct dwarf_place *place,
                       dwarf_variables *variables)
{
    struct value_search search = {program, place};
    struct dwarf_variable variable;
    struct die_walk walk;
    struct die die;

    if (!place->scope)
        return 0;
    TRY(die_walk_begin(place->unit, place->unit->root, &walk));
    while (die_walk_next_child(&walk, &die)) {
        if (die.tag != DW_TAG_variable)
            continue;
        TRY(describe_variable(&search, &die, &variable));
        variable.is_readable |= die_has(&die, AT_DECLARATION) && die_has(&die, AT_EXTERNAL);
        if (*variable.name)
            TRY(vec_push(variables, variable));
    }
    return 0;
}

int dwarf_list_variables(struct executable *program, const struct dwarf_place *place, bool is_call,
                         dwarf_variables *variables)
{
    struct value_search search = {program, place, is_call};
    AUTO_VEC die_list list = {0};

    if (place->scope)
        TRY(collect_locals(place, &list));
    vec_each(die, &list) {
        struct dwarf_variable variable;

        TRY(describe_variable(&search, die, &variable));
        size_t index = 0;
        while (index < variables->count && strcmp(variables->items[index].name, variable.name) != 0)
            index++;
        if (index < variables->count)
            variables->items[index] = variable;
        else if (*variable.name)
            TRY(vec_push(variables, variable));
    }
    return 0;
}

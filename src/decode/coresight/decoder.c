#include "decode/coresight/decoder.h"

#include "base/shared_library.h"
#include "build_options.h"
#include "decode/coresight/frames.h"

enum {
    WARM_UP_BYTES = 256, /* a unit restates its address, context and time well within these */
    STEP_BYTES = 256,
};

const char *etm_protocol_name(enum etm_protocol protocol)
{
    static const char *const names[] = {"ETMV3", "PTM", "ETMV4I", "ETE"};

    return names[protocol];
}

/* A unit that speculates has elements pending across an A-Sync, so its stream stays whole. */
struct etm_part etm_next_part(const struct etm_registers *registers, struct etm_part part,
                              size_t size, size_t least_size)
{
    bool can_cut = registers->protocol >= ETM_PROTOCOL_ETM4 && !registers->id8;

    part.from = part.until;
    part.start = part.from ? part.from - WARM_UP_BYTES : 0;

    size_t sync = can_cut ? etm_find_sync(part.stream, size, part.from + least_size) : size;
    part.until = MIN(sync + WARM_UP_BYTES, size);

    /* Packets yield their elements at the latest when the next A-Sync has come. */
    part.end = MIN(etm_find_sync(part.stream, size, part.until) + WARM_UP_BYTES, size);
    return part;
}

#if HAVE_OPENCSD
#include <opencsd/c_api/opencsd_c_api.h>

#define OPENCSD_FILE SHARED_LIBRARY_FILE("libopencsd_c_api", 1)
#define OPENCSD_CALLS(X)              \
    X(ocsd_def_errlog_init)           \
    X(ocsd_create_dcd_tree)           \
    X(ocsd_destroy_dcd_tree)          \
    X(ocsd_dt_create_decoder)         \
    X(ocsd_dt_set_gen_elem_outfn)     \
    X(ocsd_dt_add_callback_mem_acc)   \
    X(ocsd_dt_attach_packet_callback) \
    X(ocsd_dt_process_data)           \
    X(ocsd_pkt_str)

SHARED_LIBRARY(opencsd, OPENCSD_FILE, OPENCSD_CALLS)

/* OpenCSD lists its decoders in globals. To run them needs no lock, once its log is silent. */
static pthread_mutex_t opencsd_lock = PTHREAD_MUTEX_INITIALIZER;

/* Later releases can tell that the code is not the one that ran. */
#ifdef OCSD_OPFLG_N_UNCOND_DIR_BR_CHK
#define CODE_CHECKS                                                   \
    (OCSD_OPFLG_N_UNCOND_DIR_BR_CHK | OCSD_OPFLG_CHK_RANGE_CONTINUE | \
     ETM4_OPFLG_PKTDEC_AA64_OPCODE_CHK)
#else
#define CODE_CHECKS 0
#endif

struct etm_decoder {
    dcd_tree_handle_t tree;
    struct etm_registers registers;

    struct etm_client *client;
    struct etm_part part;
    size_t position;
    bool is_warm;
    bool is_finished;
    bool has_overflowed;
    int result;

    struct text *text;
    uint8_t trace_id;
};

int etm_check_support(void)
{
    if (!opencsd_load())
        return failure(ENOTSUP, "a CoreSight trace needs OpenCSD, and %s cannot be loaded",
                       OPENCSD_FILE);
    pthread_mutex_lock(&opencsd_lock);
    opencsd.ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
    pthread_mutex_unlock(&opencsd_lock);
    return 0;
}

static uint16_t flags_of_instruction(const ocsd_generic_trace_elem *range)
{
    if (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
        return 0;
    if (range->last_i_subtype == OCSD_S_INSTR_BR_LINK)
        return BRANCH_TAKEN | BRANCH_CALL;
    if (range->last_i_subtype == OCSD_S_INSTR_V8_ERET)
        return BRANCH_TAKEN | BRANCH_RETURN | BRANCH_INTERRUPT;
    if (range->last_i_type == OCSD_INSTR_BR_INDIRECT) /* as in perf, a jump to a register too */
        return BRANCH_TAKEN | BRANCH_RETURN;
    return BRANCH_TAKEN | (range->last_instr_cond ? BRANCH_CONDITIONAL : 0);
}

static uint16_t flags_of_exception(enum etm_protocol protocol, uint32_t number)
{
    static const struct exception_numbers {
        uint32_t call; /* SVC; in ETMv4 also HVC and SMC */
        uint16_t asynchronous;
    } before_v4 = {10, 1 << 1 | 1 << 4 | 1 << 8 | 1 << 14 | 1 << 15}, /* halt, abort, reset */
        since_v4 = {2,
                    1 << 0 | 1 << 1 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 14 | 1 << 15}; /* and debug */
    const struct exception_numbers *numbers = protocol < ETM_PROTOCOL_ETM4 ? &before_v4 : &since_v4;

    if (number == numbers->call)
        return BRANCH_TAKEN | BRANCH_CALL | BRANCH_SYSCALL;

    bool is_asynchronous = number < 16 && numbers->asynchronous >> number & 1;
    return BRANCH_TAKEN | BRANCH_CALL | BRANCH_INTERRUPT | (is_asynchronous ? BRANCH_ASYNC : 0);
}

static struct etm_element context_element(const struct etm_decoder *decoder,
                                          const ocsd_pe_context *context)
{
    struct etm_element element = {ETM_SAME_THREAD, .kind = ETM_CONTEXT};

    if (decoder->registers.has_tid_in_vmid) {
        element.value = context->vmid_valid ? context->vmid : ETM_SAME_THREAD;
        element.flags = context->exception_level == ocsd_EL1;
    } else if (decoder->registers.has_tid_in_context_id && context->ctxt_id_valid) {
        element.value = context->context_id;
    }
    return element;
}

static struct etm_element error_element(enum flow_error error, size_t offset)
{
    return (struct etm_element){offset, .flags = error, .kind = ETM_ERROR};
}

/* An overflow may be told twice: where the trace stops, and where it goes on. */
static struct etm_element gap_element(struct etm_decoder *decoder,
                                      const ocsd_generic_trace_elem *gap, size_t offset)
{
    bool is_restart = gap->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
    bool is_overflow = is_restart ? gap->trace_on_reason == TRACE_ON_OVERFLOW
                                  : gap->unsync_eot_info == UNSYNC_OVERFLOW;
    bool is_news = is_overflow && !(is_restart && decoder->has_overflowed);

    decoder->has_overflowed = !is_restart && (is_overflow || decoder->has_overflowed);
    if (is_news)
        return error_element(FLOW_OVERFLOW, offset);
    if (is_restart || gap->unsync_eot_info < UNSYNC_BAD_PACKET)
        return (struct etm_element){.kind = ETM_GAP};
    return error_element(
        gap->unsync_eot_info == UNSYNC_BAD_PACKET ? FLOW_BAD_PACKET : FLOW_MISMATCH, offset);
}

/* Returns whether it is of a kind that matters. */
static bool translate(struct etm_decoder *decoder, const ocsd_generic_trace_elem *given,
                      size_t offset, struct etm_element *element)
{
    switch (given->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        *element =
            (struct etm_element){.value = given->st_addr,
                                 .size = (uint32_t)(given->en_addr - given->st_addr),
                                 .instructions = given->num_instr_range,
                                 .flags = flags_of_instruction(given),
                                 .kind = ETM_RANGE,
                                 .instruction_set = given->isa == ocsd_isa_aarch64  ? ETM_A64
                                                    : given->isa == ocsd_isa_thumb2 ? ETM_T32
                                                                                    : ETM_A32,
                                 .last_length = given->last_instr_sz};
        element->is_taken = element->flags && given->last_instr_exec;
        return true;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        *element = (struct etm_element){
            .value = given->excep_ret_addr ? given->en_addr : 0,
            .flags = flags_of_exception(decoder->registers.protocol, given->exception_number),
            .kind = ETM_EXCEPTION};
        return true;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        *element = (struct etm_element){.kind = ETM_EXCEPTION_RETURN};
        return true;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        *element = (struct etm_element){given->st_addr, .kind = ETM_NO_CODE};
        return true;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        *element = (struct etm_element){given->timestamp, .kind = ETM_TIMESTAMP};
        return true;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        *element = context_element(decoder, &given->context);
        return true;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        *element = gap_element(decoder, given, offset);
        return true;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH: /* a Q packet: instructions ran, but not which */
        *element = (struct etm_element){.kind = ETM_GAP};
        return true;
    default:
        return false;
    }
}

/* Neighbouring parts see the same elements around their border, so they agree on where it is. */
static void deliver(struct etm_decoder *decoder, const struct etm_element *element, size_t offset)
{
    decoder->is_warm |= offset >= decoder->part.from;
    decoder->is_finished |= offset >= decoder->part.until || decoder->result < 0;
    if (!decoder->is_finished)
        decoder->result = decoder->client->take(decoder->client, element, !decoder->is_warm);
}

/* Offsets wrap, but an element is never far from the position. */
static size_t offset_of(const struct etm_decoder *decoder, ocsd_trc_index_t index)
{
    return decoder->position + (size_t)(int32_t)(uint32_t)(index - decoder->position);
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index,
                                         uint8_t trace_id, const ocsd_generic_trace_elem *given)
{
    struct etm_decoder *decoder = (struct etm_decoder *)(uintptr_t)context;
    size_t offset = offset_of(decoder, index);
    struct etm_element element;

    (void)trace_id;
    if (translate(decoder, given, offset, &element))
        deliver(decoder, &element, offset);
    return decoder->is_finished ? OCSD_RESP_WAIT : OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint32_t size, uint8_t *bytes)
{
    struct etm_decoder *decoder = (struct etm_decoder *)(uintptr_t)context;

    (void)space;
    if (decoder->result < 0)
        return 0;

    int copied = decoder->client->read(decoder->client, address, bytes, size);
    decoder->result = MIN(copied, 0);
    return (uint32_t)MAX(copied, 0);
}

static ocsd_datapath_resp_t list_packet(const void *context, ocsd_datapath_op_t operation,
                                        ocsd_trc_index_t index, const void *packet)
{
    static const ocsd_trace_protocol_t protocols[] = {OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM,
                                                      OCSD_PROTOCOL_ETMV4I};
    const struct etm_decoder *lister = context;
    char line[1024];

    if (operation == OCSD_OP_DATA && opencsd.ocsd_pkt_str(protocols[lister->registers.protocol],
                                                          packet, line, sizeof(line)) == OCSD_OK)
        text_printf(lister->text, "\tIdx:%zu; ID:%x;\t%s\n", offset_of(lister, index),
                    lister->trace_id, line);
    return OCSD_RESP_CONT;
}

static ocsd_err_t add_protocol(dcd_tree_handle_t tree, const struct etm_registers *registers,
                               int flags)
{
    const uint32_t any_id = 0x10; /* a tree has one stream */
    bool is_v4_4 = (registers->id1 >> 4 & 15) >= 4;
    const ocsd_etmv3_cfg etm3 = {registers->id0, registers->config, registers->id1,
                                 any_id,         ARCH_V7,           profile_CortexA};
    const ocsd_ptm_cfg ptm = {registers->id0, registers->config, registers->id1,
                              any_id,         ARCH_V7,           profile_CortexA};
    const ocsd_etmv4_cfg etm4 = {.reg_idr0 = registers->id0,
                                 .reg_idr1 = registers->id1,
                                 .reg_idr2 = registers->id2,
                                 .reg_idr8 = registers->id8,
                                 .reg_configr = registers->config,
                                 .reg_traceidr = any_id,
                                 .arch_ver = is_v4_4 ? ARCH_AA64 : ARCH_V8,
                                 .core_prof = profile_CortexA};
    const ocsd_ete_cfg ete = {registers->id0,
                              registers->id1,
                              registers->id2,
                              registers->id8,
                              registers->device_architecture,
                              registers->config,
                              any_id,
                              ARCH_AA64,
                              profile_CortexA};
    const void *const configs[] = {&etm3, &ptm, &etm4, &ete};
    unsigned char id;

    return opencsd.ocsd_dt_create_decoder(tree, etm_protocol_name(registers->protocol), flags,
                                          configs[registers->protocol], &id);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer's, and NULL without it */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier) */

/* OpenCSD 1.3 never frees the 32 bytes that it allocates here, and no caller can reach them. */
static ocsd_err_t connect_elements(struct etm_decoder *decoder)
{
    if (__lsan_disable)
        __lsan_disable();
    ocsd_err_t error = opencsd.ocsd_dt_set_gen_elem_outfn(decoder->tree, take_element, decoder);
    if (__lsan_enable)
        __lsan_enable();
    return error;
}

static bool build_tree(struct etm_decoder *decoder)
{
    dcd_tree_handle_t tree = decoder->tree = opencsd.ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);

    if (!tree)
        return false;
    if (decoder->text)
        return !add_protocol(tree, &decoder->registers, OCSD_CREATE_FLG_PACKET_PROC) &&
               !opencsd.ocsd_dt_attach_packet_callback(tree, 0, OCSD_C_API_CB_PKT_SINK,
                                                       (void *)list_packet, decoder);
    return !add_protocol(tree, &decoder->registers, OCSD_CREATE_FLG_FULL_DECODER | CODE_CHECKS) &&
           !connect_elements(decoder) &&
           !opencsd.ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code,
                                                 decoder);
}

static int open_decoder(struct etm_decoder settings, struct etm_decoder **opened)
{
    AUTO(etm_decoder)
    struct etm_decoder *decoder = TRY_MEMORY(mem_copy(&settings, sizeof(settings)));

    pthread_mutex_lock(&opencsd_lock);
    bool is_built = build_tree(decoder);
    pthread_mutex_unlock(&opencsd_lock);
    if (!is_built)
        return failure(
            ENOTSUP,
            "OpenCSD makes no %s decoder for the trace unit's settings, or is out of memory",
            etm_protocol_name(settings.registers.protocol));
    *opened = TAKE(decoder);
    return 0;
}

int etm_decoder_new(const struct etm_registers *registers, struct etm_part part,
                    struct etm_client *client, struct etm_decoder **decoder)
{
    return open_decoder(
        (struct etm_decoder){
            .registers = *registers, .client = client, .part = part, .position = part.start},
        decoder);
}

int etm_lister_new(const struct etm_registers *registers, uint8_t trace_id, struct text *text,
                   struct etm_decoder **lister)
{
    struct etm_decoder settings = {.registers = *registers, .text = text, .trace_id = trace_id};

    /* OpenCSD 1.3 hands over no packets of ETE, but reads them as those of an ETM of version 5. */
    if (registers->protocol == ETM_PROTOCOL_ETE) {
        uint32_t major = registers->device_architecture >> 12 & 15;
        uint32_t minor = registers->device_architecture >> 16 & 15;
        settings.registers.protocol = ETM_PROTOCOL_ETM4;
        settings.registers.id1 = major << 8 | minor << 4;
    }
    return open_decoder(settings, lister);
}

void etm_decoder_free(struct etm_decoder *decoder)
{
    pthread_mutex_lock(&opencsd_lock);
    if (decoder->tree)
        opencsd.ocsd_destroy_dcd_tree(decoder->tree);
    pthread_mutex_unlock(&opencsd_lock);
    free(decoder);
}

/* Moves on by at least a byte. Returns false if OpenCSD gave up, and now awaits an A-Sync. */
static bool process(struct etm_decoder *decoder, const uint8_t *bytes, size_t size)
{
    uint32_t used = 0;

    errno = 0; /* OpenCSD gives up in the same way when it has no memory */
    bool gave_up = OCSD_DATA_RESP_IS_FATAL(opencsd.ocsd_dt_process_data(
        decoder->tree, OCSD_OP_DATA, (ocsd_trc_index_t)decoder->position, (uint32_t)size, bytes,
        &used));

    decoder->position += MIN(used ?: 1, size);
    if (gave_up && errno == ENOMEM)
        decoder->result = out_of_memory();
    if (gave_up)
        opencsd.ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
    return !gave_up;
}

int etm_decode(struct etm_decoder *decoder)
{
    size_t size = MIN(STEP_BYTES, decoder->part.end - decoder->position);

    if (size && !process(decoder, decoder->part.stream + decoder->position, size)) {
        struct etm_element error = error_element(FLOW_BAD_PACKET, decoder->position);
        deliver(decoder, &error, decoder->position - 1);
    }
    TRY(decoder->result);
    return !decoder->is_finished && decoder->position < decoder->part.end;
}

void etm_list(struct etm_decoder *lister, uint64_t offset, const uint8_t *bytes, size_t size)
{
    lister->position = offset;
    for (size_t done; (done = lister->position - offset) < size;)
        process(lister, bytes + done, MIN(STEP_BYTES, size - done));
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

int etm_check_support(void)
{
    return failure(ENOTSUP, "a CoreSight trace needs a perk built with OpenCSD");
}

int etm_decoder_new(const struct etm_registers *registers, struct etm_part part,
                    struct etm_client *client, struct etm_decoder **decoder)
{
    return etm_check_support();
}

int etm_lister_new(const struct etm_registers *registers, uint8_t trace_id, struct text *text,
                   struct etm_decoder **lister)
{
    return etm_check_support();
}

int etm_decode(struct etm_decoder *decoder)
{
    return etm_check_support();
}

void etm_decoder_free(struct etm_decoder *decoder)
{
}

void etm_list(struct etm_decoder *lister, uint64_t offset, const uint8_t *bytes, size_t size)
{
}
#endif

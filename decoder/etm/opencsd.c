#include "decoder/etm/opencsd.h"

#include "decoder/guard/exception_guard.h"
#include "decoder/guard/library_guard.h"

#include <errno.h>
#include <pthread.h>

enum { MAX_POOLED = 256, ANY_TRACE_ID = 0x10 };
// OpenCSD's cache takes a read that wraps past the last address for a hit, and copies from far outside
// itself.
#define LAST_READABLE (UINT64_MAX - 16)

// A decode tree with one decoder in it.
struct opencsd {
    struct opencsd_client client;
    struct trace_unit unit;
    dcd_tree_handle_t tree;
    ocsd_err_t status;
    bool is_spoiled;
    struct opencsd *next;
};

// The decoders that are not in use.
static struct {
    pthread_mutex_t lock;
    struct opencsd *idle;
    size_t count;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

static ocsd_datapath_resp_t on_packet(const void *context, ocsd_datapath_op_t operation,
                                      ocsd_trc_index_t index, const void *packet) {
    const struct opencsd_client *client = context;
    return operation != OCSD_OP_DATA || client->packet(client->context, index, packet) ? OCSD_RESP_CONT
                                                                                       : OCSD_RESP_WAIT;
}

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                       const ocsd_generic_trace_elem *element) {
    (void)id;
    const struct opencsd_client *client = context;
    return client->element(client->context, index, element) ? OCSD_RESP_CONT : OCSD_RESP_WAIT;
}

static uint32_t on_read(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space, uint32_t size,
                        uint8_t *buffer) {
    (void)space;
    const struct opencsd_client *client = context;
    return client->read_code(client->context, address, size, buffer);
}

static ocsd_core_profile_t profile_of(const struct trace_unit *unit) {
    switch (unit->profile) {
    case 'M': return profile_CortexM;
    case 'R': return profile_CortexR;
    default: return profile_CortexA;
    }
}

// Application cores get the newest architecture: an older one would hide pointer authentication's branches.
static ocsd_err_t add_decoder(struct opencsd *decoder, int flags, uint8_t *id) {
    enum { STM_ID_SHIFT = 16, ALL_STM_CHANNELS = 0x10000, ALL_STM_MASTERS = 0xff };
    const struct trace_unit *unit = &decoder->unit;
    ocsd_etmv4_cfg etm4 = {.reg_idr0 = unit->idr0,
                           .reg_idr1 = unit->idr1,
                           .reg_idr2 = unit->idr2,
                           .reg_idr8 = unit->idr8,
                           .reg_configr = unit->config,
                           .reg_traceidr = ANY_TRACE_ID,
                           .arch_ver = unit->profile == 'M' ? ARCH_V8 : ARCH_AA64,
                           .core_prof = profile_of(unit)};
    ocsd_ete_cfg ete = {.reg_idr0 = unit->idr0,
                        .reg_idr1 = unit->idr1,
                        .reg_idr2 = unit->idr2,
                        .reg_idr8 = unit->idr8,
                        .reg_devarch = unit->devarch,
                        .reg_configr = unit->config,
                        .reg_traceidr = ANY_TRACE_ID,
                        .arch_ver = ARCH_AA64,
                        .core_prof = profile_of(unit)};
    ocsd_etmv3_cfg etm3 = {.reg_idr = unit->idr1,
                           .reg_ctrl = unit->config,
                           .reg_ccer = unit->idr2,
                           .reg_trc_id = ANY_TRACE_ID,
                           .arch_ver = ARCH_V7,
                           .core_prof = profile_of(unit)};
    ocsd_ptm_cfg ptm = {.reg_idr = unit->idr1,
                        .reg_ctrl = unit->config,
                        .reg_ccer = unit->idr2,
                        .reg_trc_id = ANY_TRACE_ID,
                        .arch_ver = ARCH_V7,
                        .core_prof = profile_of(unit)};
    ocsd_stm_cfg stm = {.reg_tcsr = ANY_TRACE_ID << STM_ID_SHIFT,
                        .reg_feat3r = ALL_STM_MASTERS,
                        .reg_devid = ALL_STM_CHANNELS};
    const struct {
        const char *name;
        const void *config;
    } kinds[] = {[PROTOCOL_ETM4] = {OCSD_BUILTIN_DCD_ETMV4I, &etm4},
                 [PROTOCOL_ETE] = {OCSD_BUILTIN_DCD_ETE, &ete},
                 [PROTOCOL_ETM3] = {OCSD_BUILTIN_DCD_ETMV3, &etm3},
                 [PROTOCOL_PTM] = {OCSD_BUILTIN_DCD_PTM, &ptm},
                 [PROTOCOL_STM] = {OCSD_BUILTIN_DCD_STM, &stm}};
    return ocsd_dt_create_decoder(decoder->tree, kinds[unit->protocol].name, flags,
                                  kinds[unit->protocol].config, id);
}

static ocsd_err_t add_packet_layer(struct opencsd *decoder) {
    uint8_t id = 0;
    ocsd_err_t status = add_decoder(decoder, OCSD_CREATE_FLG_PACKET_PROC, &id);
    if (status != OCSD_OK)
        return status;
    return ocsd_dt_attach_packet_callback(decoder->tree, id, OCSD_C_API_CB_PKT_SINK, (void *)on_packet,
                                          decoder);
}

static ocsd_err_t add_full_decoder(struct opencsd *decoder) {
    uint8_t id = 0;
    int flags = decoder->unit.protocol == PROTOCOL_ETE ? ETE_OPFLG_PKTDEC_SRCADDR_N_ATOMS : 0;
    ocsd_err_t status = add_decoder(decoder, OCSD_CREATE_FLG_FULL_DECODER | flags, &id);
    if (status == OCSD_OK)
        status = ocsd_dt_set_gen_elem_outfn(decoder->tree, on_element, decoder);
    if (status != OCSD_OK)
        return status;
    return ocsd_dt_add_callback_mem_acc(decoder->tree, 0, LAST_READABLE, OCSD_MEM_SPACE_ANY, on_read,
                                        decoder);
}

static void build_tree(void *context) {
    struct opencsd *decoder = context;
    decoder->status = OCSD_ERR_MEM;
    decoder->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    if (decoder->tree)
        decoder->status = decoder->client.element ? add_full_decoder(decoder) : add_packet_layer(decoder);
}

static void destroy_tree(void *context) {
    ocsd_destroy_dcd_tree(((struct opencsd *)context)->tree);
}

// Called with the pool locked.
static void destroy(struct opencsd *decoder) {
    call_catching_exceptions(destroy_tree, decoder);
    free(decoder);
}

static void empty_pool(void) {
    lock_pool();
    while (pool.idle) {
        struct opencsd *decoder = pool.idle;
        pool.idle = decoder->next;
        pool.count--;
        destroy(decoder);
    }
    unlock_pool();
}

// OpenCSD's error log is global and unlocked, so it must stay silent. Exit handlers run last to first, so
// the pool empties before OpenCSD's own globals go.
__attribute__((constructor)) static void prepare(void) {
    ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
    atexit(empty_pool);
}

static bool fits(const struct opencsd *decoder, const struct trace_unit *unit, bool is_full) {
    const struct trace_unit *own = &decoder->unit;
    return own->protocol == unit->protocol && own->profile == unit->profile && own->config == unit->config &&
           own->idr0 == unit->idr0 && own->idr1 == unit->idr1 && own->idr2 == unit->idr2 &&
           own->idr8 == unit->idr8 && own->devarch == unit->devarch &&
           (decoder->client.element != NULL) == is_full;
}

static struct opencsd *create(const struct trace_unit *unit, struct opencsd_client client) {
    struct opencsd *decoder = NEW(struct opencsd);
    if (!decoder)
        return NULL;
    *decoder = (struct opencsd){.client = client, .unit = *unit};
    errno = 0;
    bool built = call_catching_exceptions(build_tree, decoder);
    if (built && decoder->status == OCSD_OK && errno != ENOMEM)
        return decoder;
    if (!built || decoder->status == OCSD_ERR_MEM || errno == ENOMEM)
        fail_memory();
    destroy(decoder);
    return NULL;
}

struct opencsd *opencsd_acquire(const struct trace_unit *unit, struct opencsd_client client) {
    if (!library_may(LIBRARY_FIRST_USE_ON_THREAD))
        return NULL;
    prepare_thread_for_exceptions();
    lock_pool();
    struct opencsd **link = &pool.idle;
    while (*link && !fits(*link, unit, client.element != NULL))
        link = &(*link)->next;
    struct opencsd *decoder = *link;
    if (decoder) {
        *link = decoder->next;
        pool.count--;
        decoder->client = client;
    } else {
        decoder = create(unit, client);
    }
    unlock_pool();
    return decoder;
}

void opencsd_release(struct opencsd *decoder) {
    if (!decoder)
        return;
    lock_pool();
    if (decoder->is_spoiled || pool.count == MAX_POOLED) {
        destroy(decoder);
    } else {
        decoder->next = pool.idle;
        pool.idle = decoder;
        pool.count++;
    }
    unlock_pool();
}

// The arguments and results of feeding a decoder.
struct library_call {
    struct opencsd *decoder;
    ocsd_datapath_op_t operation;
    const uint8_t *bytes;
    uint32_t from, size, used;
    ocsd_datapath_resp_t response;
};

static void process(void *context) {
    struct library_call *call = context;
    call->response = ocsd_dt_process_data(call->decoder->tree, call->operation, call->from, call->size,
                                          call->bytes, &call->used);
}

bool opencsd_run(struct opencsd *decoder, ocsd_datapath_op_t operation, const uint8_t *bytes, size_t from,
                 size_t to, size_t *stopped_at) {
    struct library_call call = {.decoder = decoder,
                                .operation = operation,
                                .bytes = bytes ? bytes + from : NULL,
                                .from = (uint32_t)from,
                                .size = (uint32_t)(to - from),
                                .response = OCSD_RESP_CONT};
    errno = 0;
    if (!decoder->is_spoiled && (operation != OCSD_OP_DATA || from < to))
        decoder->is_spoiled = !call_catching_exceptions(process, &call) || errno == ENOMEM;
    *stopped_at = from + call.used;
    return decoder->is_spoiled ? fail_memory() : OCSD_DATA_RESP_IS_CONT(call.response);
}

bool opencsd_signal(struct opencsd *decoder, ocsd_datapath_op_t operation) {
    size_t unused;
    return opencsd_run(decoder, operation, NULL, 0, 0, &unused);
}

bool opencsd_describe_packet(const struct trace_unit *unit, const void *packet, char *text, size_t size) {
    return ocsd_pkt_str(unit->protocol == PROTOCOL_PTM ? OCSD_PROTOCOL_PTM : OCSD_PROTOCOL_ETMV3, packet,
                        text, (int)size) == OCSD_OK;
}

// The variable and the field that a record's load or store touches.
#include "decoder/spe/fields.h"

static struct data_access access_of(const struct spe_batch *batch, const struct spe_record *record) {
    const struct spe_thread_span *thread_span = spe_thread_span(batch, record);
    struct data_access access = {.who = &thread_span->who, .moment = thread_span->window.until};
    access.has_address = record->present & HAS_ADDRESS << ADDRESS_DATA;
    if (access.has_address)
        access.address = spe_virtual_address(record->addresses[ADDRESS_DATA]);
    return access;
}

struct location spe_data_location(struct spe_batch *batch, const struct spe_record *record) {
    struct data_access access = access_of(batch, record);
    return data_location_of(&batch->data_fields, &access);
}

const struct data_field *spe_data_field(struct spe_batch *batch, const struct spe_record *record) {
    struct data_access access = access_of(batch, record);
    int operation = spe_operation(record);
    if (!access.has_address && operation != OPERATION_LOAD && operation != OPERATION_STORE)
        return &unknown_data_field;
    access.instruction = spe_place(batch, record, ADDRESS_PC);
    return data_field_of(&batch->data_fields, &access);
}

// Seeds that keep the kinds of id apart.
#define BY_PHYSICAL_ADDRESS ((uint64_t)1 << 62)
#define BY_PROCESS ((uint64_t)2 << 62)
#define BY_RECORDING ((uint64_t)3 << 62)

static uint64_t shared_line_id(struct place data) {
    const struct mapped_file *file = data.mapping->region.file;
    uint64_t memory = hash_mix(hash_text(file->path), file->distinction.inode);
    return hash_mix(memory, place_offset(data) / SPE_CACHE_LINE_SIZE);
}

// Private pages are copied on writing and handed from process to process, so their physical addresses count
// only where the mapping is not known.
struct cell spe_cache_line_id(struct spe_batch *batch, const struct spe_record *record) {
    struct data_access access = access_of(batch, record);
    if (!access.has_address)
        return (struct cell){0};
    struct place data = spe_place(batch, record, ADDRESS_DATA);
    bool is_kernel = (int64_t)access.address < 0 && !access.who->is_guest;
    bool is_shared = data.mapping && data.mapping->region.permissions & PERMISSION_SHARED;
    bool has_physical = record->present & HAS_ADDRESS << ADDRESS_PHYSICAL;
    uint64_t id = access.address / SPE_CACHE_LINE_SIZE;
    if (has_physical && !is_kernel && (is_shared || !data.mapping))
        id = hash_mix(BY_PHYSICAL_ADDRESS,
                      bits_of(record->addresses[ADDRESS_PHYSICAL], 55, 0) / SPE_CACHE_LINE_SIZE);
    else if (is_shared && !is_kernel)
        id = shared_line_id(data);
    else if (!is_kernel)
        id = hash_mix(hash_mix(BY_PROCESS, (uint32_t)access.who->pid), id);
    return (struct cell){
        .value = (int64_t)hash_mix(hash_mix(BY_RECORDING, batch->batch.stream->input->number), id),
        .present = true};
}

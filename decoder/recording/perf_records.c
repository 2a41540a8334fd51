// Turns each side-band and metadata record into its entry in the recording.
#include "decoder/recording/perf.h"

#include "decoder/base/printable.h"

#include <stdio.h>

enum { MISC_EXEC = 0x2000, MISC_EXISTING_TASK = 0x2000, MISC_SWITCH_OUT = 0x2000, MISC_PREEMPTED = 0x4000 };
enum { MISC_FILTERED = 0x8000, UPDATE_NAME = 2 };

bool perf_note_damage(struct perf_reader *perf, uint64_t size) {
    return recording_note(perf->recording, NOTE_damaged_record, perf->offset, size, NULL);
}

const char *perf_keep_name(struct perf_reader *perf, struct reader field) {
    return arena_printable(&perf->recording->arena, (const char *)field.at, field.left);
}

static bool read_comm(struct perf_reader *perf, struct record record, struct origin origin) {
    struct change change = {.moment = origin.moment,
                            .kind = record.misc & MISC_EXEC ? CHANGE_EXEC : CHANGE_NAME};
    change.pid = read_i32(&record.body);
    change.tid = read_i32(&record.body);
    change.name = perf_keep_name(perf, record.body);
    return change.name && recording_add_change(perf->recording, change);
}

static bool read_fork_or_exit(struct perf_reader *perf, struct record record, struct origin origin) {
    enum change_kind fork = record.misc & MISC_EXISTING_TASK ? CHANGE_EXISTING_TASK : CHANGE_FORK;
    struct change change = {.moment = origin.moment, .kind = record.type == RECORD_EXIT ? CHANGE_EXIT : fork};
    change.pid = read_i32(&record.body);
    change.parent.pid = read_i32(&record.body);
    change.tid = read_i32(&record.body);
    change.parent.tid = read_i32(&record.body);
    return recording_add_change(perf->recording, change);
}

static bool read_switch(struct perf_reader *perf, struct record record, struct origin origin) {
    struct task_switch entry = {.moment = origin.moment,
                                .cpu = origin.cpu,
                                .pid = origin.pid,
                                .tid = origin.tid,
                                .other_pid = UNKNOWN_ID,
                                .other_tid = UNKNOWN_ID};
    if (record.type == RECORD_ITRACE_START) {
        entry.kind = SWITCH_TRACE_START;
        entry.pid = read_i32(&record.body);
        entry.tid = read_i32(&record.body);
        perf->first_trace_start = MIN(perf->first_trace_start, origin.moment);
    } else {
        entry.kind = record.misc & MISC_SWITCH_OUT ? SWITCH_OUT : SWITCH_IN;
        entry.preempted = record.misc & MISC_PREEMPTED;
    }
    if (record.type == RECORD_SWITCH_CPU_WIDE) {
        entry.other_pid = read_i32(&record.body);
        entry.other_tid = read_i32(&record.body);
    }
    return vector_push(&perf->recording->switches, entry);
}

static bool read_aux(struct perf_reader *perf, struct record record, struct origin origin) {
    struct aux_record aux = {
        .origin = origin, .file_offset = perf->offset, .payloads_before = perf->payloads.count};
    aux.ring_offset = read_u64(&record.body);
    aux.size = read_u64(&record.body);
    aux.flags = read_u64(&record.body);
    if (aux.ring_offset > INT64_MAX || aux.size > INT64_MAX)
        return perf_note_damage(perf, record.size);
    return vector_push(&perf->aux_records, aux);
}

static bool read_hardware_id(struct perf_reader *perf, struct record record, struct origin origin) {
    return vector_push(&perf->hardware_ids,
                       (struct hardware_id){.cpu = origin.cpu, .value = read_u64(&record.body)});
}

static bool read_lost(struct perf_reader *perf, struct record record, struct origin origin) {
    bool is_samples = record.type == RECORD_LOST_SAMPLES;
    if (is_samples && record.misc & MISC_FILTERED)
        return true;
    if (!is_samples)
        read_u64(&record.body); // the event's id
    struct note note = {.kind = is_samples ? NOTE_lost_samples : NOTE_lost_records,
                        .cpu = origin.cpu,
                        .offset = perf->offset,
                        .amount = read_u64(&record.body)};
    return note.amount == 0 || notes_add(&perf->recording->notes, note);
}

static const uint8_t *keep_bytes(struct perf_reader *perf, const uint8_t *bytes, size_t size) {
    uint8_t *copy = arena_allocate(&perf->recording->arena, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static bool read_text_poke(struct perf_reader *perf, struct record record, struct origin origin) {
    struct text_poke poke = {.moment = origin.moment, .address = read_u64(&record.body)};
    poke.old_size = read_u16(&record.body);
    poke.new_size = read_u16(&record.body);
    size_t size = (size_t)poke.old_size + poke.new_size;
    const uint8_t *bytes = read_bytes(&record.body, size);
    if (!bytes)
        return perf_note_damage(perf, record.size);
    poke.old_bytes = keep_bytes(perf, bytes, size);
    if (!poke.old_bytes)
        return false;
    poke.new_bytes = poke.old_bytes + poke.old_size;
    return vector_push(&perf->recording->pokes, poke);
}

static bool read_deferred_chain(struct perf_reader *perf, struct record record, struct origin origin) {
    (void)origin;
    uint64_t cookie = read_u64(&record.body);
    const uint8_t *chain = record.body.at;
    uint64_t count = read_u64(&record.body);
    if (!read_array(&record.body, count, 8))
        return perf_note_damage(perf, record.size);
    chain = keep_bytes(perf, chain, 8 + count * 8);
    return chain && map_put(&perf->recording->deferred_chains, cookie, chain);
}

static bool read_cgroup(struct perf_reader *perf, struct record record, struct origin origin) {
    (void)origin;
    uint64_t id = read_u64(&record.body);
    const char *path = perf_keep_name(perf, record.body);
    return path && map_put(&perf->recording->cgroup_paths, id, path);
}

// How to read each of the kernel's records, and the size of its fixed fields.
static const struct {
    bool (*read)(struct perf_reader *perf, struct record record, struct origin origin);
    size_t least_size;
} kernel_records[] = {
    [RECORD_MMAP] = {perf_read_mmap, 32},
    [RECORD_LOST] = {read_lost, 16},
    [RECORD_COMM] = {read_comm, 8},
    [RECORD_EXIT] = {read_fork_or_exit, 16},
    [RECORD_FORK] = {read_fork_or_exit, 16},
    [RECORD_MMAP2] = {perf_read_mmap, 64},
    [RECORD_AUX] = {read_aux, 24},
    [RECORD_ITRACE_START] = {read_switch, 8},
    [RECORD_LOST_SAMPLES] = {read_lost, 8},
    [RECORD_SWITCH] = {read_switch, 0},
    [RECORD_SWITCH_CPU_WIDE] = {read_switch, 8},
    [RECORD_KSYMBOL] = {perf_read_ksymbol, 16},
    [RECORD_CGROUP] = {read_cgroup, 8},
    [RECORD_TEXT_POKE] = {read_text_poke, 12},
    [RECORD_AUX_OUTPUT_HW_ID] = {read_hardware_id, 8},
    [RECORD_CALLCHAIN_DEFERRED] = {read_deferred_chain, 16},
};

static bool read_kernel_record(struct perf_reader *perf, struct record record) {
    if (!kernel_records[record.type].read)
        return true;
    size_t least_size = kernel_records[record.type].least_size;
    struct reader whole = record.body;
    struct origin origin = perf_take_origin(perf, &record);
    if (whole.left < least_size)
        return perf_note_damage(perf, record.size);
    // Old recorders make up records with no trailer at all.
    bool has_name = record.type == RECORD_MMAP || record.type == RECORD_MMAP2 || record.type == RECORD_COMM;
    if (record.body.left < least_size || has_name)
        record.body = whole;
    return kernel_records[record.type].read(perf, record, origin);
}

static bool read_attribute(struct perf_reader *perf, struct record record) {
    uint32_t size = record.body.left >= 8 ? load_u32(record.body.at + 4) : 0;
    struct reader attribute = read_section(&record.body, size ? size : 64);
    if (attribute.overrun)
        return perf_note_damage(perf, record.size);
    struct event *event = perf_add_event(perf, attribute);
    return event && perf_add_event_ids(perf, event, record.body);
}

static bool read_id_index(struct perf_reader *perf, struct reader body) {
    for (uint64_t count = read_u64(&body); count > 0 && body.left >= 32; count--) {
        const uint8_t *entry = read_bytes(&body, 32);
        struct ring_owner owner = {.event_id = load_u64(entry), .ring_index = load_u64(entry + 8)};
        if (!vector_push(&perf->ring_owners, owner))
            return false;
        uint64_t cpu = load_u64(entry + 16);
        if (cpu < MAX_CPUS && !map_put_number(&perf->cpu_by_event_id, owner.event_id, cpu + 1))
            return false;
    }
    return true;
}

static bool read_event_ids(struct perf_reader *perf, struct reader body) {
    for (uint64_t count = read_u64(&body); count > 0 && body.left >= 16; count--) {
        uint64_t index = read_u64(&body);
        struct reader id = read_section(&body, 8);
        if (index < perf->recording->events.count &&
            !perf_add_event_ids(perf, perf->recording->events.items[index], id))
            return false;
    }
    return true;
}

static bool read_event_update(struct perf_reader *perf, struct reader body) {
    uint64_t kind = read_u64(&body);
    struct event *event = map_get(&perf->recording->event_by_id, read_u64(&body));
    if (!event || kind != UPDATE_NAME)
        return true;
    event->name = perf_keep_name(perf, body);
    return event->name != NULL;
}

static bool read_time_conversion(struct perf_reader *perf, struct reader body) {
    struct time_conversion *conversion = &perf->recording->time_conversion;
    conversion->shift = read_u64(&body);
    conversion->multiplier = read_u64(&body);
    conversion->zero = read_u64(&body);
    conversion->known = !body.overrun && conversion->shift < 64 && conversion->multiplier;
    conversion->cycles = read_u64(&body);
    conversion->mask = read_u64(&body);
    conversion->short_counter = read_u16(&body) >> 8;
    return true;
}

// The body is a size and as many bytes. It may have been compressed or split, so it needs a place in a file.
static bool spool_sized_body(struct perf_reader *perf, struct reader body, struct extent *place) {
    struct reader text = read_section(&body, read_u32(&body));
    struct file *spool = recording_spool(perf->recording);
    if (!spool)
        return false;
    *place = (struct extent){.file = spool, .offset = spool->size, .size = text.left};
    return file_append(spool, text.at, text.left);
}

static bool read_unwinding_result(struct perf_reader *perf, struct reader body) {
    struct recording *recording = perf->recording;
    struct file *spool = recording_spool(recording);
    struct extent *place = ARENA_NEW(&recording->arena, struct extent);
    if (!spool || !place)
        return false;
    *place = (struct extent){.file = spool, .offset = spool->size, .size = body.left};
    if (!file_append(spool, body.at, body.left))
        return false;
    return map_put(&recording->unwinding_results, read_u64(&body), place);
}

bool perf_read_record(struct perf_reader *perf, struct record record) {
    switch (record.type) {
    case RECORD_HEADER_ATTR: return read_attribute(perf, record);
    case RECORD_BUILD_ID: return perf_read_build_id(perf, record);
    case RECORD_ID_INDEX: return read_id_index(perf, record.body);
    case RECORD_AUXTRACE_INFO: return perf_read_aux_info(perf, record.body);
    case RECORD_AUXTRACE: return perf_note_damage(perf, record.size);
    case RECORD_EVENT_UPDATE: return read_event_update(perf, record.body);
    case RECORD_TIME_CONV: return read_time_conversion(perf, record.body);
    case RECORD_KERNEL_SYMBOLS:
        return spool_sized_body(perf, record.body, &perf->recording->embedded_kallsyms);
    case RECORD_TRACING_DATA:
    case RECORD_SIMPLEPERF_TRACING_DATA:
        return spool_sized_body(perf, record.body, &perf->recording->tracing_data);
    case RECORD_UNWINDING_RESULT: return read_unwinding_result(perf, record.body);
    case RECORD_EVENT_ID: return read_event_ids(perf, record.body);
    case RECORD_FEATURE: {
        uint64_t number = read_u64(&record.body);
        return record.body.left == 0 || perf_read_feature(perf, number, record.body);
    }
    default: break;
    }
    if (record.type > 0 && record.type < COUNT_OF(kernel_records))
        return read_kernel_record(perf, record);
    if ((record.type >= RECORD_HEADER_ATTR && record.type <= RECORD_LAST_OF_PERF) ||
        (record.type > RECORD_SIMPLEPERF && record.type <= RECORD_LAST_OF_SIMPLEPERF))
        return true;
    char subject[32];
    snprintf(subject, sizeof subject, "type %u", record.type);
    return recording_note(perf->recording, NOTE_unknown_record, perf->offset, 1, subject);
}

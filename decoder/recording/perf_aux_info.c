// AUXTRACE_INFO: which hardware wrote the trace and how it was set up.
#include "decoder/recording/perf.h"

enum { KIND_CORESIGHT = 3, KIND_SPE = 4, SPE_VERSION_1_SIZE = 16, NEWEST_CORESIGHT_VERSION = 2 };
enum { TIMESTAMPS_VIRTUAL = 1, TRACE_ID_MASK = 0x7f, ETM3_PARAMETERS = 4, ETM4_PARAMETERS = 7 };
enum {
    ETMIDR_PTM = 0x300,
    DEVARCH_VERSION_ETE = 5,
    DEVARCH_ETE_1_0 = 0x47705a13,
    TRCIDR1_SEE_DEVARCH = 0xff
};

#define MAGIC_ETM3 0x3030303030303030
#define MAGIC_ETM4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define MAGIC_SPE 0x1010101010101010

static uint32_t read_register(struct reader *parameters) {
    return (uint32_t)read_u64(parameters);
}

static void read_etm3(struct trace_unit *unit, struct reader parameters) {
    unit->idr2 = read_register(&parameters);
    unit->idr1 = read_register(&parameters);
    unit->protocol = (unit->idr1 & ETMIDR_PTM) == ETMIDR_PTM ? PROTOCOL_PTM : PROTOCOL_ETM3;
}

// The registers decide between ETMv4 and ETE, because simpleperf writes either magic for either.
static void read_etm4(struct trace_unit *unit, struct reader parameters, bool has_devarch) {
    unit->idr0 = read_register(&parameters);
    unit->idr1 = read_register(&parameters);
    unit->idr2 = read_register(&parameters);
    unit->idr8 = read_register(&parameters);
    read_register(&parameters); // TRCAUTHSTATUS
    unit->devarch = has_devarch ? read_register(&parameters) : 0;
    unit->virtual_timestamps = read_u64(&parameters) == TIMESTAMPS_VIRTUAL;
    bool has_ete_devarch = bits_of(unit->devarch, 15, 12) == DEVARCH_VERSION_ETE;
    bool is_ete = has_ete_devarch || bits_of(unit->idr1, 11, 4) == TRCIDR1_SEE_DEVARCH;
    unit->protocol = is_ete ? PROTOCOL_ETE : PROTOCOL_ETM4;
    if (is_ete && !has_ete_devarch)
        unit->devarch = DEVARCH_ETE_1_0;
}

static bool read_coresight(struct perf_reader *perf, struct reader body) {
    struct recording *recording = perf->recording;
    uint64_t version = read_u64(&body), pmu_and_count = read_u64(&body);
    perf->snapshot_mode |= read_u64(&body) != 0;
    if (version > NEWEST_CORESIGHT_VERSION) {
        recording->unsupported_trace = "CoreSight with metadata newer than version 2";
        return true;
    }
    recording_add_trace(recording, TRACE_ETM, (uint32_t)(pmu_and_count >> 32));
    for (uint32_t count = (uint32_t)pmu_and_count; count > 0; count--) {
        uint64_t magic = read_u64(&body), cpu = read_u64(&body);
        uint64_t usual_words = magic == MAGIC_ETM3 ? ETM3_PARAMETERS : ETM4_PARAMETERS;
        uint64_t words = version > 0 ? read_u64(&body) : usual_words;
        struct reader parameters = read_section(&body, MIN(words, UINT32_MAX) * 8);
        if (body.overrun || (magic != MAGIC_ETM3 && magic != MAGIC_ETM4 && magic != MAGIC_ETE) ||
            !recording_add_cpu(recording, (int64_t)cpu))
            return !failed() && perf_note_damage(perf, body.left);
        struct trace_unit unit = {.profile = 'A', .cpu = (int32_t)cpu, .config = read_register(&parameters)};
        unit.trace_id = read_register(&parameters) & TRACE_ID_MASK;
        if (magic == MAGIC_ETM3)
            read_etm3(&unit, parameters);
        else
            read_etm4(&unit, parameters, magic == MAGIC_ETE);
        if (!vector_push(&recording->units, unit))
            return false;
    }
    return true;
}

static bool read_spe(struct perf_reader *perf, struct reader body) {
    struct recording *recording = perf->recording;
    if (body.left <= SPE_VERSION_1_SIZE) {
        recording_add_trace(recording, TRACE_SPE, read_register(&body));
        return true;
    }
    read_u64(&body); // version
    uint64_t header_words = read_u64(&body);
    recording_add_trace(recording, TRACE_SPE, read_register(&body));
    uint64_t count = read_u64(&body);
    read_array(&body, header_words - 4, 8);
    for (; count > 0 && read_u64(&body) == MAGIC_SPE; count--) {
        struct cpu *cpu = recording_add_cpu(recording, (int64_t)read_u64(&body));
        uint64_t words = read_u64(&body);
        struct reader parameters = read_section(&body, MIN(words, UINT32_MAX) * 8);
        if (!cpu)
            break;
        cpu->midr = read_register(&parameters);
        read_u64(&parameters); // PMU type
        cpu->spe_least_period = read_register(&parameters);
        cpu->spe_events = read_u64(&parameters);
    }
    return !failed() && (count == 0 || perf_note_damage(perf, body.left));
}

bool perf_read_aux_info(struct perf_reader *perf, struct reader body) {
    static const char *const others[] = {NULL, "Intel PT",    "Intel BTS",    NULL,
                                         NULL, "s390 CPU-MF", "HiSilicon PTT"};
    struct recording *recording = perf->recording;
    uint32_t kind = (uint32_t)read_u64(&body);
    if (kind == KIND_CORESIGHT)
        return recording_has_trace(recording, TRACE_ETM) || read_coresight(perf, body);
    if (kind == KIND_SPE)
        return recording_has_trace(recording, TRACE_SPE) || read_spe(perf, body);
    bool is_named = kind < COUNT_OF(others) && others[kind];
    recording->unsupported_trace = is_named ? others[kind] : "an unknown kind of trace";
    return true;
}

static uint64_t major_version_of(const struct hardware_id *id) {
    return bits_of(id->value, 63, 60);
}

// From minor version 1 on.
static bool names_sink(const struct hardware_id *id) {
    return bits_of(id->value, 59, 56) > 0;
}

// Where the kernel announces trace IDs, the metadata's are only placeholders.
bool perf_assign_trace_ids(struct perf_reader *perf) {
    struct map announced = {0};
    bool ok = true;
    FOR_EACH (id, &perf->hardware_ids)
        if (ok && id->cpu >= 0 && major_version_of(id) == 0)
            ok = map_put(&announced, (uint32_t)id->cpu, id);
    FOR_EACH (unit, &perf->recording->units) {
        const struct hardware_id *id = map_get(&announced, (uint32_t)unit->cpu);
        if (announced.count)
            unit->trace_id = id ? id->value & TRACE_ID_MASK : 0;
        if (id && names_sink(id))
            unit->sink = (uint32_t)bits_of(id->value, 39, 8);
    }
    map_free(&announced);
    return ok;
}

static enum trace_kind kind_of_event(const struct recording *recording, const struct event *event) {
    for (enum trace_kind kind = 0; event && kind < TRACE_KIND_COUNT; kind++)
        if (recording_has_trace(recording, kind) && event->type == recording->traces[kind].pmu)
            return kind;
    return UNKNOWN_KIND;
}

// A payload names only its ring, and the index of event ids says which events write there.
static bool assign_kinds_by_event(struct perf_reader *perf) {
    const struct recording *recording = perf->recording;
    struct map kinds_by_ring = {0}; // a bit for each kind
    FOR_EACH (owner, &perf->ring_owners) {
        enum trace_kind kind = kind_of_event(recording, map_get(&recording->event_by_id, owner->event_id));
        uintptr_t kinds = map_number(&kinds_by_ring, owner->ring_index) | (uintptr_t)1 << kind;
        if (kind != UNKNOWN_KIND && !map_put_number(&kinds_by_ring, owner->ring_index, kinds))
            break;
    }
    FOR_EACH (payload, &perf->payloads) {
        uintptr_t kinds = map_number(&kinds_by_ring, payload->ring_index);
        payload->kind =
            __builtin_popcountl(kinds) == 1 ? (enum trace_kind)__builtin_ctzl(kinds) : UNKNOWN_KIND;
    }
    FOR_EACH (aux, &perf->aux_records)
        aux->kind = kind_of_event(recording, aux->origin.event);
    map_free(&kinds_by_ring);
    return !failed();
}

bool perf_assign_trace_kinds(struct perf_reader *perf) {
    enum trace_kind only = UNKNOWN_KIND;
    unsigned kinds = perf->recording->unsupported_trace != NULL;
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (recording_has_trace(perf->recording, kind)) {
            only = kind;
            kinds++;
        }
    }
    if (kinds > 1)
        return assign_kinds_by_event(perf);
    FOR_EACH (payload, &perf->payloads)
        payload->kind = only;
    FOR_EACH (aux, &perf->aux_records)
        aux->kind = only;
    return true;
}

#include "decoder/recording/builder.h"

#include <stdio.h>

struct file *recording_keep(struct recording *recording, struct file *file) {
    if (file && vector_push(&recording->files, file))
        return file;
    file_close(file);
    return NULL;
}

struct file *recording_spool(struct recording *recording) {
    if (!recording->spool)
        recording->spool = recording_keep(recording, file_temporary());
    return recording->spool;
}

bool recording_add_fact(struct recording *recording, const char *key, const char *value) {
    if (!key || !value)
        return false;
    return !*value || vector_push(&recording->facts, (struct fact){.key = key, .value = value});
}

const char *recording_fact(const struct recording *recording, const char *key) {
    FOR_EACH (fact, &recording->facts)
        if (strcmp(fact->key, key) == 0)
            return fact->value;
    return NULL;
}

bool recording_note(struct recording *recording, enum note_kind kind, uint64_t offset, uint64_t amount,
                    const char *subject) {
    return notes_add(
        &recording->notes,
        (struct note){
            .kind = kind, .cpu = UNKNOWN_ID, .offset = offset, .amount = amount, .subject = subject});
}

bool recording_note_missing(struct recording *recording, const char *name, const char *why_not) {
    const char *subject = arena_format(&recording->arena, "%s: %s", name, why_not);
    return subject && recording_note(recording, NOTE_missing_file, NO_OFFSET, 1, subject);
}

struct cpu *recording_add_cpu(struct recording *recording, int64_t number) {
    if (number < 0 || number >= MAX_CPUS)
        return NULL;
    const struct cpu unknown = {.socket = UNKNOWN_ID, .core = UNKNOWN_ID, .numa_node = UNKNOWN_ID};
    while (recording->cpus.count <= (size_t)number)
        if (!vector_push(&recording->cpus, unknown))
            return NULL;
    recording->cpus.items[number].listed = true;
    return &recording->cpus.items[number];
}

const struct cpu *recording_cpu(const struct recording *recording, int32_t number) {
    return number >= 0 && (size_t)number < recording->cpus.count ? &recording->cpus.items[number] : NULL;
}

bool recording_add_change(struct recording *recording, struct change change) {
    change.order = (uint32_t)recording->changes.count;
    return vector_push(&recording->changes, change);
}

void recording_add_trace(struct recording *recording, enum trace_kind kind, uint32_t pmu) {
    recording->traces[kind] = (struct trace_setup){.is_present = true, .pmu = pmu};
}

bool recording_has_trace(const struct recording *recording, enum trace_kind kind) {
    return recording->traces[kind].is_present;
}

bool recording_has_any_trace(const struct recording *recording) {
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++)
        if (recording_has_trace(recording, kind))
            return true;
    return recording->unsupported_trace != NULL;
}

uint64_t recording_trace_size(const struct recording *recording, enum trace_kind kind) {
    uint64_t size = 0;
    FOR_EACH (fragment, &recording->fragments)
        if (fragment->kind == kind)
            size += fragment->bytes.size;
    return size;
}

const struct event *recording_trace_event(const struct recording *recording, enum trace_kind kind) {
    if (!recording_has_trace(recording, kind))
        return NULL;
    FOR_EACH (event, &recording->events)
        if ((*event)->type == recording->traces[kind].pmu)
            return *event;
    return NULL;
}

bool recording_spans(const struct recording *recording, int64_t time) {
    const int64_t slack = 1000000000; // tracing can start a while before the first timed record
    return recording->earliest <= recording->latest && time <= recording->latest &&
           time >= recording->earliest - slack;
}

bool recording_is_current(const struct recording *recording) {
    FOR_EACH (file, &recording->files)
        if (!file_is_current(*file))
            return false;
    return true;
}

const char *machine_name(enum machine machine) {
    static const char *const names[] = {NULL, "arm", "arm64", "x86", "x86_64"};
    return names[machine];
}

const char *container_name(enum container container) {
    static const char *const names[] = {"perf", "simpleperf", "snapshot", "raw"};
    return names[container];
}

void recording_close(struct recording *recording) {
    if (!recording)
        return;
    FOR_EACH (file, &recording->files)
        file_close(*file);
    vector_free(&recording->files);
    vector_free(&recording->facts);
    vector_free(&recording->cpus);
    vector_free(&recording->events);
    vector_free(&recording->mapped_files);
    vector_free(&recording->changes);
    vector_free(&recording->switches);
    vector_free(&recording->pokes);
    vector_free(&recording->sample_blocks);
    vector_free(&recording->fragments);
    vector_free(&recording->tracing_periods);
    vector_free(&recording->units);
    vector_free(&recording->buffer_names);
    map_free(&recording->event_by_id);
    map_free(&recording->mapped_file_by_key);
    map_free(&recording->deferred_chains);
    map_free(&recording->cgroup_paths);
    map_free(&recording->unwinding_results);
    notes_free(&recording->notes);
    arena_free(&recording->arena);
    free(recording);
}

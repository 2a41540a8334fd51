// libFuzzer targets, chosen by ARMTRACE_FUZZ. Each turns its input into files or SQL and goes through the
// extension, so a finding is one that a user could meet. seeds.py makes their first inputs.
#include "decoder/base/map.h"

#include <sqlite3.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int sqlite3_armtrace_init(sqlite3 *connection, char **message, const sqlite3_api_routines *api);

enum { ROWS_PER_QUERY = 20000, STEPS_PER_POLL = 1000, POLLS_PER_INPUT = 3000 };

static const char *const all_tables[] = {"SELECT * FROM etm_branch",
                                         "SELECT * FROM etm_range ORDER BY time_ns DESC",
                                         "SELECT * FROM etm_call",
                                         "SELECT pc, opcode FROM etm_instruction",
                                         "SELECT * FROM etm_edge",
                                         "SELECT * FROM etm_packet",
                                         "SELECT * FROM spe_record ORDER BY time_ns",
                                         "SELECT * FROM spe_hotspot",
                                         "SELECT * FROM spe_packet",
                                         "SELECT * FROM sample",
                                         "SELECT * FROM sample_frame",
                                         "SELECT * FROM sample_branch",
                                         "SELECT * FROM sample_register",
                                         "SELECT * FROM sample_counter",
                                         "SELECT * FROM trace_block",
                                         "SELECT * FROM diagnostic",
                                         "SELECT * FROM mapping",
                                         "SELECT * FROM symbol",
                                         "SELECT * FROM binary",
                                         "SELECT * FROM thread",
                                         "SELECT * FROM cpu",
                                         "SELECT * FROM context_switch",
                                         "SELECT * FROM trace_info",
                                         "SELECT * FROM software_trace",
                                         "SELECT * FROM sample_field",
                                         "SELECT * FROM etm_hotspot",
                                         "SELECT * FROM call_tree",
                                         "SELECT bucket, symbol, instructions FROM etm_summary(NULL, 1000)",
                                         "SELECT * FROM miss_rate",
                                         "SELECT * FROM off_cpu",
                                         "SELECT armtrace_export('chrome')",
                                         "SELECT armtrace_export('autofdo', 'binary=*')",
                                         NULL};

static char folder[] = "/tmp/armtrace-fuzz-XXXXXX";
static const char *seeds;
static sqlite3 *connection;
static int polls_left;

static const char *place(const char *name) {
    static char path[sizeof folder + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void write_file(const char *name, const uint8_t *data, size_t size) {
    FILE *file = fopen(place(name), "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

static void run(const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    for (int rows = 0; statement && rows < ROWS_PER_QUERY && sqlite3_step(statement) == SQLITE_ROW; rows++)
        continue;
    sqlite3_finalize(statement);
}

static int open_trace(const char *path, const char *option) {
    char *sql =
        sqlite3_mprintf("SELECT armtrace_open(%Q, 'symfs=fixtures/sysroot', 'threads=1', %Q)", path, option);
    int status = sqlite3_exec(connection, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return status;
}

static void read_all_tables(void) {
    for (const char *const *sql = all_tables; *sql; sql++)
        run(*sql);
}

static void read_everything(const char *path, const char *option) {
    if (open_trace(path, option) == SQLITE_OK)
        read_all_tables();
}

static void fuzz_recording(const uint8_t *data, size_t size) {
    write_file("input", data, size);
    read_everything(place("input"), "decoder=auto");
}

static void fuzz_spe(const uint8_t *data, size_t size) {
    write_file("input", data, size);
    read_everything(place("input"), "format=spe");
}

// The input is a snapshot's files, one after the other.
static void fuzz_snapshot(const uint8_t *data, size_t size) {
    static const char *const names[] = {"snapshot.ini", "trace.ini", "core.ini",
                                        "unit.ini",     "code.bin",  "trace.bin"};
    static const char separator[] = "\n=====\n";
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const uint8_t *end = memmem(data, size, separator, strlen(separator));
        size_t length = end ? (size_t)(end - data) : size, used = end ? length + strlen(separator) : size;
        write_file(names[i], data, length);
        data += used;
        size -= used;
    }
    read_everything(folder, "decoder=auto");
    read_everything(folder, "decoder=opencsd");
}

// The input is raw trace, after a byte that picks one of the snapshots with differently set up trace units.
static void fuzz_follower(const uint8_t *data, size_t size) {
    enum { UNITS = 6 };
    char path[4096];
    if (size == 0)
        return;
    snprintf(path, sizeof path, "%s/units/%d/trace.bin", seeds, data[0] % UNITS);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data + 1, 1, size - 1, file) != size - 1 || fclose(file) != 0)
        abort();
    *strrchr(path, '/') = 0;
    read_everything(path, "decoder=auto");
    read_everything(path, "decoder=opencsd");
}

// The input is a bare trace buffer, after a byte that picks its framing and its protocol.
static void fuzz_firmware(const uint8_t *data, size_t size) {
    static const char *const formats[] = {"coresight", "tpiu", "raw"};
    static const char *const protocols[] = {"stm", "itm", "etm3", "ptm", "etm4", "ete"};
    if (size == 0)
        return;
    write_file("input", data + 1, size - 1);
    char *sql = sqlite3_mprintf(
        "SELECT armtrace_open(%Q, 'threads=1', 'timestamp_hz=1000000', 'format=%s', 'protocol=%s')",
        place("input"), formats[data[0] % COUNT_OF(formats)],
        protocols[data[0] / COUNT_OF(formats) % COUNT_OF(protocols)]);
    if (sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK)
        read_all_tables();
    sqlite3_free(sql);
}

static void read_through_index(void) {
    char option[256];
    snprintf(option, sizeof option, "index=%s", place("index"));
    if (open_trace("fixtures/recordings/sharing-etm.data", option) != SQLITE_OK)
        return;
    run("SELECT * FROM trace_block");
    run("SELECT id, from_pc, to_pc, kind, time_ns FROM etm_branch");
    run("SELECT * FROM diagnostic");
    run("SELECT armtrace_close()");
}

// The input is XORed into a real index, since no other gets past the fingerprint. Its first byte says whether
// to mend the checksum, and whether to cut the file short.
static void fuzz_index(const uint8_t *data, size_t size) {
    static uint8_t real[8192];
    static size_t real_size;
    if (!real_size) {
        read_through_index();
        FILE *file = fopen(place("index"), "rb");
        if (!file || (real_size = fread(real, 1, sizeof real, file)) <= 8 || fclose(file) != 0)
            abort();
    }
    uint8_t index[sizeof real];
    for (size_t i = 0; i < real_size; i++)
        index[i] = real[i] ^ (i + 1 < size ? data[i + 1] : 0);
    uint64_t checksum = hash_bytes(0, index, real_size - sizeof checksum);
    if (size && data[0] & 1)
        memcpy(index + real_size - sizeof checksum, &checksum, sizeof checksum);
    write_file("index", index, size && data[0] & 2 ? MIN(size - 1, real_size) : real_size);
    read_through_index();
}

// index= would write wherever the input says.
static void fuzz_options(const uint8_t *data, size_t size) {
    char *option = strndup((const char *)data, size);
    if (!strcasestr(option, "index") && open_trace("fixtures/recordings/crash-etm.data", option) == SQLITE_OK)
        run("SELECT * FROM binary");
    free(option);
}

// Locked and read-only, so that the SQL can name no file.
static int allow_only_reading(void *context, int action, const char *a, const char *b, const char *c,
                              const char *d) {
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return action == SQLITE_ATTACH || action == SQLITE_PRAGMA ? SQLITE_DENY : SQLITE_OK;
}

static void fuzz_query(const uint8_t *data, size_t size) {
    char *sql = strndup((const char *)data, size);
    open_trace("fixtures/recordings/faults-spe.data", "name=spe");
    open_trace("fixtures/recordings/shapes-etm.data", "decoder=auto");
    run("SELECT armtrace_lock()");
    sqlite3_set_authorizer(connection, allow_only_reading, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, 1 << 20);
    run(sql);
    free(sql);
}

static const struct {
    const char *name;
    void (*fuzz)(const uint8_t *data, size_t size);
} targets[] = {{"container", fuzz_recording}, {"simpleperf", fuzz_recording},
               {"snapshot", fuzz_snapshot},   {"spe", fuzz_spe},
               {"follower", fuzz_follower},   {"index", fuzz_index},
               {"options", fuzz_options},     {"query", fuzz_query},
               {"firmware", fuzz_firmware}};

static void remove_folder(void) {
    static const char *const names[] = {"input",    "index",    "snapshot.ini", "trace.ini",
                                        "core.ini", "unit.ini", "code.bin",     "trace.bin"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        unlink(place(names[i]));
    rmdir(folder);
}

static int is_out_of_steps(void *context) {
    (void)context;
    return --polls_left < 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*fuzz)(const uint8_t *data, size_t size);
    if (!fuzz) {
        const char *name = getenv("ARMTRACE_FUZZ");
        for (size_t i = 0; name && i < sizeof targets / sizeof targets[0]; i++)
            fuzz = strcmp(name, targets[i].name) == 0 ? targets[i].fuzz : fuzz;
        seeds = getenv("ARMTRACE_FUZZ_SEEDS");
        if (!fuzz || !seeds || !mkdtemp(folder) || atexit(remove_folder) != 0)
            abort();
        sqlite3_auto_extension((void (*)(void))sqlite3_armtrace_init);
    }
    if (sqlite3_open(":memory:", &connection) != SQLITE_OK)
        abort();
    polls_left = POLLS_PER_INPUT;
    sqlite3_progress_handler(connection, STEPS_PER_POLL, is_out_of_steps, NULL);
    fuzz(data, size);
    if (sqlite3_close(connection) != SQLITE_OK)
        abort();
    return 0;
}

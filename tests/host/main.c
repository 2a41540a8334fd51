// host SCENARIO EXTENSION OPENING QUERY
#include "tests/host/host.h"

#include <string.h>

void check_for_leaks(void) __asm__("__lsan_do_leak_check") __attribute__((weak));
const char *leak_suppressions(void) __asm__("__lsan_default_suppressions");

// LeakSanitizer overlooks the dynamic loader's blocks only when the loader calls its malloc directly.
__attribute__((visibility("default"))) const char *leak_suppressions(void) {
    return "leak:ld-linux";
}

sqlite3 *connect_bare(const struct job *job) {
    sqlite3 *connection;
    char *message = NULL;
    REQUIRE(sqlite3_open(":memory:", &connection) == SQLITE_OK, "no connection");
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 1, NULL);
    REQUIRE(sqlite3_load_extension(connection, job->extension, NULL, &message) == SQLITE_OK, "%s", message);
    return connection;
}

sqlite3 *connect_and_open(const struct job *job) {
    sqlite3 *connection = connect_bare(job);
    REQUIRE(run_sql(connection, job->opening).status == SQLITE_DONE, "%s", sqlite3_errmsg(connection));
    return connection;
}

// Reads each value as the type that it has, so that SQLite allocates nothing for it.
static uint64_t digest_of(sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type != SQLITE_TEXT && type != SQLITE_BLOB)
        return (uint64_t)sqlite3_column_int64(statement, column) + (uint64_t)type;
    const uint8_t *bytes = sqlite3_column_blob(statement, column);
    uint64_t digest = 0;
    for (int i = 0, size = sqlite3_column_bytes(statement, column); bytes && i < size; i++)
        digest = digest * 131 + bytes[i];
    return digest;
}

void step_rows(sqlite3_stmt *statement, uint64_t limit, struct outcome *outcome) {
    for (; limit > 0 && (outcome->status = sqlite3_step(statement)) == SQLITE_ROW; limit--, outcome->rows++)
        for (int column = 0; column < sqlite3_column_count(statement); column++)
            outcome->digest = outcome->digest * 1000003 + digest_of(statement, column);
}

struct outcome run_sql(sqlite3 *connection, const char *sql) {
    sqlite3_stmt *statement;
    struct outcome outcome = {.status = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL)};
    if (outcome.status == SQLITE_OK)
        step_rows(statement, UINT64_MAX, &outcome);
    sqlite3_finalize(statement);
    return outcome;
}

void require_rows(sqlite3 *connection, struct outcome got, struct outcome expected) {
    REQUIRE(got.status == SQLITE_DONE, "%s", sqlite3_errmsg(connection));
    REQUIRE(got.rows == expected.rows && got.digest == expected.digest, "%llu other rows, without an error",
            (unsigned long long)got.rows);
}

void disconnect(sqlite3 *connection) {
    REQUIRE(sqlite3_close(connection) == SQLITE_OK, "%s", sqlite3_errmsg(connection));
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        scenario *run;
    } scenarios[] = {
        {"allocations", fail_allocations},     {"reads", fail_reads},
        {"thread-starts", fail_thread_starts}, {"threads", use_many_threads},
        {"close", close_under_cursors},        {"interrupt", interrupt_queries},
        {"fork", fork_in_mid_query},
    };
    REQUIRE(count == 5, "usage: host SCENARIO EXTENSION OPENING QUERY");
    struct job job = {arguments[2], arguments[3], arguments[4]};
    sqlite3 *connection = connect_and_open(&job);
    struct outcome expected = run_sql(connection, job.query);
    REQUIRE(expected.status == SQLITE_DONE && expected.rows > 0, "%s", sqlite3_errmsg(connection));
    disconnect(connection);
    for (size_t i = 0; i < sizeof scenarios / sizeof scenarios[0]; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run(&job, expected);
            // Now, because OpenCSD's destructors lose track of its own blocks at exit.
            if (check_for_leaks)
                check_for_leaks();
            return 0;
        }
    return 2;
}

// A program that embeds SQLite and the extension, for what the sqlite3 shell cannot do.
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, ...)                                                                              \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: %s: ", __FILE__, __LINE__, #condition),                          \
                    fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), _Exit(1)))

// `opening` opens a trace, and `query` reads it.
struct job {
    const char *extension, *opening, *query;
};

struct outcome {
    int status;
    uint64_t rows, digest;
};

sqlite3 *connect_bare(const struct job *job);
sqlite3 *connect_and_open(const struct job *job);
// Adds up to `limit` rows to `outcome`.
void step_rows(sqlite3_stmt *statement, uint64_t limit, struct outcome *outcome);
struct outcome run_sql(sqlite3 *connection, const char *sql);
void require_rows(sqlite3 *connection, struct outcome got, struct outcome expected);
void disconnect(sqlite3 *connection);

// Each scenario is given what an undisturbed run of the query returns.
typedef void scenario(const struct job *job, struct outcome expected);
scenario fail_allocations, fail_reads, fail_thread_starts;
scenario use_many_threads, close_under_cursors, interrupt_queries, fork_in_mid_query;

#include "ext/sqlite/hidden_collation.h"

#include "decoder/base/text.h"

#include "ext/sqlite/statement.h"

#include <ctype.h>
#include <strings.h>

enum { MAX_NESTING = 64 };

// What the scan has met within one pair of parentheses.
struct level {
    bool has_comma, is_call, is_row_value_list;
};

// A word, a quoted text, a comment or one other character.
static const char *token_end(const char *at) {
    const char *closer = NULL;
    if (isalnum((unsigned char)*at) || *at == '_') {
        while (isalnum((unsigned char)*at) || *at == '_')
            at++;
        return at;
    }
    if (starts_with(at, "--"))
        closer = "\n";
    else if (starts_with(at, "/*"))
        closer = "*/";
    else if (*at == '\'')
        closer = "'";
    else if (*at == '"')
        closer = "\"";
    if (!closer)
        return at + 1;
    const char *end = strstr(at + 1, closer);
    return end ? end + strlen(closer) : at + strlen(at);
}

static bool is_word(const char *token, const char *end, const char *word) {
    return (size_t)(end - token) == strlen(word) && strncasecmp(token, word, strlen(word)) == 0;
}

// Looks for "(a, b) IN (... COLLATE ...)".
static enum hidden_collation scan(const char *sql) {
    struct level levels[MAX_NESTING] = {0};
    size_t depth = 0;
    bool follows_row_value = false, follows_its_in = false;
    enum hidden_collation found = COLLATION_NONE;
    for (const char *token = sql, *end; *token; token = end) {
        end = token_end(token);
        if (isspace((unsigned char)*token) || starts_with(token, "--") || starts_with(token, "/*"))
            continue;
        struct level *level = &levels[MIN(depth, MAX_NESTING - 1)];
        if (is_word(token, end, "COLLATE"))
            found = MAX(found, level->is_row_value_list ? COLLATION_IN_ROW_VALUE : COLLATION_POSSIBLE);
        if (*token == '(' && ++depth < MAX_NESTING)
            levels[depth] = (struct level){.is_call = token > sql && isalnum((unsigned char)token[-1]),
                                           .is_row_value_list = follows_its_in || level->is_row_value_list};
        level->has_comma |= *token == ',';
        follows_its_in = follows_row_value && is_word(token, end, "IN");
        follows_row_value = *token == ')' && level->has_comma && !level->is_call;
        depth -= *token == ')' && depth > 0;
    }
    return found;
}

static enum hidden_collation scan_temporary_schema(sqlite3 *connection) {
    enum hidden_collation found = COLLATION_NONE;
    sqlite3_stmt *definitions = inner_prepare(
        connection,
        "SELECT sql FROM temp.sqlite_master WHERE type IN ('view', 'trigger') AND sql LIKE '%collate%'");
    while (definitions && inner_step(definitions)) {
        const char *sql = (const char *)sqlite3_column_text(definitions, 0);
        found = MAX(found, sql ? scan(sql) : COLLATION_POSSIBLE);
    }
    sqlite3_finalize(definitions);
    return found;
}

enum hidden_collation find_hidden_collation(sqlite3 *connection) {
    enum hidden_collation found = scan_temporary_schema(connection);
    for (sqlite3_stmt *statement = sqlite3_next_stmt(connection, NULL); statement;
         statement = sqlite3_next_stmt(connection, statement)) {
        const char *sql = sqlite3_stmt_busy(statement) ? sqlite3_sql(statement) : NULL;
        if (sql && strcasestr(sql, "collate"))
            found = MAX(found, scan(sql));
    }
    return found;
}

bool fail_for_collation_in_row_value(void) {
    return fail(
        "SQLite ignores a COLLATE within a row-value IN when it searches this table; put a + before each text "
        "column, as in (+symbol, +binary) IN (SELECT ...)");
}

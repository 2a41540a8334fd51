// SQLite does not tell a virtual table about a COLLATE within the subquery of an IN, and says that the
// comparison is BINARY. Only the SQL itself shows whether there can be one.
#pragma once

#include "ext/sqlite/api.h"

enum hidden_collation {
    COLLATION_NONE,
    COLLATION_POSSIBLE,     // so SQLite must be left to test lists of text
    COLLATION_IN_ROW_VALUE, // which SQLite passes on value by value, as plain equalities
};

// Looks at the statements that are running, and at the TEMP views and triggers that they may use. Check
// failed().
enum hidden_collation find_hidden_collation(sqlite3 *connection);
bool fail_for_collation_in_row_value(void);

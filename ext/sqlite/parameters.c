#include "ext/sqlite/parameters.h"

static bool sets(const struct sqlite3_index_constraint *constraint, size_t parameter) {
    return constraint->iColumn == (int)parameter && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ;
}

// SQLite turns a list of arguments into constraints on the first columns, in order, and puts them after those
// of the WHERE clause.
static unsigned find_positional(const sqlite3_index_info *info, size_t parameter_count) {
    size_t count = 0;
    for (int i = 0; i < info->nConstraint; i++) {
        if (sets(&info->aConstraint[i], 0))
            count = 1;
        else if (count > 0 && count < parameter_count && sets(&info->aConstraint[i], count) &&
                 sets(&info->aConstraint[i - 1], count - 1))
            count++;
    }
    return (1U << count) - 1;
}

// The first usable constraint that sets it; -1 if there is none.
static int find_setter(const sqlite3_index_info *info, size_t parameter, bool *is_compared) {
    int found = -1;
    for (int i = 0; i < info->nConstraint; i++) {
        if (!sets(&info->aConstraint[i], parameter))
            continue;
        *is_compared = true;
        if (info->aConstraint[i].usable && found < 0)
            found = i;
    }
    return found;
}

int plan_parameters(sqlite3_index_info *info, size_t parameter_count, struct parameter_plan *plan) {
    *plan = (struct parameter_plan){.positional = find_positional(info, parameter_count)};
    int arguments = 0;
    for (size_t parameter = 0; parameter < parameter_count; parameter++) {
        bool is_compared = false;
        int setter = find_setter(info, parameter, &is_compared);
        if (setter < 0 && is_compared)
            return SQLITE_CONSTRAINT;
        if (setter < 0) {
            plan->used_but_not_given |= (unsigned)info->colUsed & 1U << parameter;
            continue;
        }
        info->aConstraintUsage[setter] =
            (struct sqlite3_index_constraint_usage){.argvIndex = ++arguments, .omit = true};
        plan->given |= 1U << parameter;
        sqlite3_value *value;
        if (sqlite3_vtab_rhs_value(info, setter, &value) == SQLITE_OK)
            plan->literal |= 1U << parameter;
    }
    return SQLITE_OK;
}

bool null_leaves_out(const struct parameter_plan *plan, size_t parameter, sqlite3_value *null) {
    return plan->positional >> parameter & 1 &&
           (plan->literal >> parameter & 1 || sqlite3_value_frombind(null));
}

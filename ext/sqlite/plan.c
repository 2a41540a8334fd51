// xBestIndex for tables: which constraints and which order the engine takes, and at what price.
#include "ext/sqlite/plan.h"

#include "ext/query/aggregation.h"

// A plain ORDER BY is worth taking from SQLite only for narrow rows.
enum { MOST_ORDERED_COLUMNS = 8 };

// The state of one call of xBestIndex.
struct planner {
    const struct table *table;
    sqlite3_index_info *info;
    struct plan plan;
    bool has_limit;
    bool is_look_up;  // a constraint lets it seek, or use an index
    bool misses_join; // such a constraint is there, but not usable in this plan
};

static bool is_null_test(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_ISNULL || op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL;
}

static bool is_inequality(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_NE || op == SQLITE_INDEX_CONSTRAINT_ISNOT;
}

static bool is_equality(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_IS;
}

static bool is_bound(int op) {
    return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ||
           op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

// NULL unless the constraint compares with a literal.
static sqlite3_value *literal_of(const struct planner *planner, int index) {
    sqlite3_value *value = NULL;
    return sqlite3_vtab_rhs_value(planner->info, index, &value) == SQLITE_OK ? value : NULL;
}

// SQLite reports BINARY, whatever the collation, for an inequality and for part of a row value's comparison.
static bool can_test(const struct planner *planner, int index, const struct column *column) {
    int op = planner->info->aConstraint[index].op;
    if (!column_is_comparable(column))
        return false;
    if (is_null_test(op))
        return true;
    if (column->type == COLUMN_INTEGER)
        return is_equality(op) || is_bound(op) || is_inequality(op);
    bool is_binary = sqlite3_stricmp(sqlite3_vtab_collation(planner->info, index), "BINARY") == 0;
    return is_binary && (is_equality(op) || (is_bound(op) && literal_of(planner, index)));
}

// SQLite's second look at a text costs more than decoding its row, so it is spared the usual equalities.
static bool is_exact(const struct term *term, const struct column *column, sqlite3_value *literal) {
    if (column->type == COLUMN_INTEGER || is_null_test(term->operator_code))
        return true;
    if (term->operator_code != SQLITE_INDEX_CONSTRAINT_EQ)
        return false;
    return literal ? sqlite3_value_type(literal) == SQLITE_TEXT : column->flags & JOINED_ON;
}

static void add_term(struct planner *planner, int index, struct term term) {
    struct plan *plan = &planner->plan;
    plan->terms[plan->term_count++] = term;
    planner->info->aConstraintUsage[index].argvIndex =
        __builtin_popcount(plan->parameters.given) + (int)plan->term_count;
    planner->info->aConstraintUsage[index].omit = term.is_exact;
}

static void consider_test(struct planner *planner, int index, const struct column *column) {
    const struct sqlite3_index_constraint *constraint = &planner->info->aConstraint[index];
    int op = constraint->op;
    bool narrows = is_equality(op) || is_bound(op);
    bool is_key = narrows && (column->flags & JOINED_ON || planner->table->size == TABLE_SMALL);
    planner->misses_join |= is_key && !constraint->usable;
    if (!constraint->usable || planner->plan.term_count == MAX_TESTS)
        return;
    bool is_list = sqlite3_vtab_in(planner->info, index, 1);
    sqlite3_value *literal = is_list ? NULL : literal_of(planner, index);
    struct term term = {.column = constraint->iColumn,
                        .operator_code = is_list ? OPERATOR_IN : op,
                        .is_literal = literal || is_null_test(op)};
    term.is_exact = is_exact(&term, column, literal);
    add_term(planner, index, term);

    bool can_seek = narrows && column->flags & (IS_ID | IS_TIME) && !planner->table->open;
    planner->is_look_up |= can_seek || (is_key && !term.is_literal && !is_list);
}

static void consider_constraints(struct planner *planner) {
    for (int i = 0; i < planner->info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &planner->info->aConstraint[i];
        if (constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
            constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET)
            planner->has_limit = true;
        else if (constraint->iColumn >= 0 &&
                 can_test(planner, i, &planner->table->columns[constraint->iColumn]))
            consider_test(planner, i, &planner->table->columns[constraint->iColumn]);
    }
}

// False if the engine cannot sort by those keys.
static bool copy_order(struct planner *planner) {
    const sqlite3_index_info *info = planner->info;
    struct ordering *ordering = &planner->plan.ordering;
    if (info->nOrderBy == 0 || info->nOrderBy > MAX_ORDER_KEYS)
        return false;
    for (int i = 0; i < info->nOrderBy; i++) {
        int index = info->aOrderBy[i].iColumn;
        const struct column *column = index >= 0 ? &planner->table->columns[index] : NULL;
        if (!column || !column_is_comparable(column) || column->flags & FILTER_ONLY)
            return false;
        ordering->keys[i] = (struct order_key){.column = index, .descending = info->aOrderBy[i].desc};
    }
    ordering->count = (size_t)info->nOrderBy;
    return true;
}

static bool key_has_role(const struct planner *planner, size_t key, unsigned role) {
    return planner->table->columns[planner->plan.ordering.keys[key].column].flags & role;
}

// A scan goes by id, and a merge by time and then id.
static enum delivery delivery_without_sorting(const struct planner *planner) {
    const struct table *table = planner->table;
    const struct ordering *ordering = &planner->plan.ordering;
    if (table->open || table->is_summary)
        return DELIVER_ANY;
    bool is_alone = ordering->count == 1;
    if (key_has_role(planner, 0, IS_ID) && (is_alone || !table->id_repeats))
        return DELIVER_BY_ID;
    bool is_then_by_id = !is_alone && key_has_role(planner, 1, IS_ID) && !table->id_repeats &&
                         ordering->keys[1].descending == ordering->keys[0].descending;
    if (key_has_role(planner, 0, IS_TIME) && !table->source->has_unordered_times &&
        (is_alone || is_then_by_id))
        return DELIVER_BY_TIME;
    return DELIVER_ANY;
}

// Newer versions report "GROUP BY x ORDER BY x" as a plain order. SQLite itself is quick at the top N. A
// small table that comes grouped spares it from sorting all the rows that are joined to it.
static bool is_worth_sorting(const struct planner *planner) {
    const struct table *table = planner->table;
    bool is_grouping = sqlite3_vtab_distinct(planner->info) != 0;
    if (table->is_summary)
        return true;
    if (table->size == TABLE_SMALL && (!is_grouping || planner->is_look_up))
        return false;
    if (is_grouping)
        return is_narrow(table, planner->plan.used, MOST_SORTED_COLUMNS);
    return !planner->has_limit && is_narrow(table, planner->plan.used, MOST_ORDERED_COLUMNS);
}

static void choose_ordering(struct planner *planner) {
    struct ordering *ordering = &planner->plan.ordering;
    if (planner->table->size == TABLE_FUNCTION || !copy_order(planner))
        return;
    ordering->delivery = delivery_without_sorting(planner);
    if (ordering->delivery == DELIVER_ANY && is_worth_sorting(planner))
        ordering->delivery = DELIVER_SORTED;
    if (ordering->delivery == DELIVER_ANY)
        ordering->count = 0;
}

// With true costs SQLite would put the trace outside a join with an unanalysed table, so a large table prices
// that out. The more a table loses by it, the higher its price.
static double cost_of_missing_join(const struct table *table) {
    if (table->open || table->is_summary)
        return 1e15;
    return table->id_repeats ? 1e21 : 1e18;
}

// A plain filter lowers no cost, or an OR would become several scans. A summary's OR must never become that:
// its rows are totals, which SQLite would take for duplicates or add twice.
static void estimate(const struct planner *planner) {
    static const double rows_by_size[] = {[TABLE_SMALL] = 2000, [TABLE_LARGE] = 4e6, [TABLE_FUNCTION] = 2};
    const struct table *table = planner->table;
    double rows = rows_by_size[table->size], cost = rows;
    if (planner->is_look_up && !table->is_summary) {
        cost = table->size == TABLE_LARGE ? 1000 : 2;
        rows = MIN(rows, cost / 2);
    }
    if (table->size == TABLE_LARGE && planner->misses_join)
        cost = cost_of_missing_join(table);
    planner->info->estimatedCost = planner->plan.parameters.used_but_not_given ? COST_OF_A_MISUSE : cost;
    planner->info->estimatedRows = (sqlite3_int64)rows;
}

int plan_query(const struct table *table, sqlite3_index_info *info) {
    struct planner planner = {.table = table, .info = info, .plan.used = info->colUsed};
    struct parameter_plan *parameters = &planner.plan.parameters;
    int status = plan_parameters(info, table_parameter_count(table), parameters);
    if (status != SQLITE_OK)
        return status;
    parameters->used_but_not_given |= table->required_parameters & ~parameters->given;
    consider_constraints(&planner);
    if (!parameters->used_but_not_given)
        choose_ordering(&planner);
    estimate(&planner);
    info->orderByConsumed = planner.plan.ordering.count > 0;
    info->idxStr = plan_format(&planner.plan);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

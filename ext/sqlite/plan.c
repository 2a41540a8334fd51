#include "ext/sqlite/plan.h"

#include "ext/query/projection.h"

// A plain ORDER BY is worth taking from SQLite only for narrow rows.
enum { MOST_ORDERED_COLUMNS = 8 };

static const char *const delivery_names[] = {"scan", "by_id", "by_time", "sorted", "unbound"};

struct planner {
    const struct table *table;
    sqlite3_index_info *info;
    struct plan plan;
    unsigned bound, wanted; // parameters with a usable "=", and with any
    bool has_limit, can_seek, can_look_up, misses_join;
};

static bool can_test(const struct planner *planner, int index, const struct column *column) {
    bool is_integer = column->type == COLUMN_INTEGER;
    switch (column->flags & TRANSIENT || column->type == COLUMN_STACK
                ? 0
                : planner->info->aConstraint[index].op) {
    case SQLITE_INDEX_CONSTRAINT_ISNULL:
    case SQLITE_INDEX_CONSTRAINT_ISNOTNULL: return true;
    // SQLite reports these two as BINARY whatever their collation.
    case SQLITE_INDEX_CONSTRAINT_NE:
    case SQLITE_INDEX_CONSTRAINT_ISNOT: return is_integer;
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS:
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return is_integer || sqlite3_stricmp(sqlite3_vtab_collation(planner->info, index), "BINARY") == 0;
    default: return false;
    }
}

static void add_term(struct planner *planner, int index, struct term term) {
    planner->plan.terms[planner->plan.term_count++] = term;
    planner->info->aConstraintUsage[index].argvIndex = (int)planner->plan.term_count;
    planner->info->aConstraintUsage[index].omit = term.is_exact;
}

static void consider_parameter(struct planner *planner, int index) {
    const struct sqlite3_index_constraint *constraint = &planner->info->aConstraint[index];
    unsigned bit = 1U << constraint->iColumn;
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
        return;
    planner->wanted |= bit;
    if (constraint->usable && !(planner->bound & bit)) {
        planner->bound |= bit;
        add_term(planner, index, (struct term){constraint->iColumn, constraint->op, false, true});
    }
}

static void consider_test(struct planner *planner, int index, const struct column *column) {
    const struct sqlite3_index_constraint *constraint = &planner->info->aConstraint[index];
    int op = constraint->op;
    bool narrows = op != SQLITE_INDEX_CONSTRAINT_NE && op != SQLITE_INDEX_CONSTRAINT_ISNOT &&
                   op != SQLITE_INDEX_CONSTRAINT_ISNULL && op != SQLITE_INDEX_CONSTRAINT_ISNOTNULL;
    bool is_key = narrows && (column->flags & JOINED_ON || planner->table->size == TABLE_SMALL);
    planner->misses_join |= is_key && !constraint->usable;
    if (!constraint->usable ||
        planner->plan.term_count - (size_t)__builtin_popcount(planner->bound) == MAX_TESTS)
        return;
    sqlite3_value *value = NULL;
    bool is_null_test = op == SQLITE_INDEX_CONSTRAINT_ISNULL || op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL;
    bool is_list = sqlite3_vtab_in(planner->info, index, 1);
    bool is_literal =
        is_null_test || (!is_list && sqlite3_vtab_rhs_value(planner->info, index, &value) == SQLITE_OK);
    planner->can_seek |= narrows && column->flags & (IS_ID | IS_TIME) && !planner->table->open;
    planner->can_look_up |= is_key && !is_literal && !is_list;
    // SQLite's second look at a text costs more than decoding its row, so it is spared the usual equalities.
    bool is_exact = column->type == COLUMN_INTEGER || is_null_test ||
                    (op == SQLITE_INDEX_CONSTRAINT_EQ && !is_list &&
                     (is_literal ? sqlite3_value_type(value) == SQLITE_TEXT : column->flags & JOINED_ON));
    add_term(planner, index,
             (struct term){constraint->iColumn, is_list ? OPERATOR_IN : op, is_literal, is_exact});
}

static void consider_constraints(struct planner *planner) {
    for (int i = 0; i < planner->info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &planner->info->aConstraint[i];
        bool is_limit = constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
                        constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET;
        const struct column *column =
            is_limit || constraint->iColumn < 0 ? NULL : &planner->table->columns[constraint->iColumn];
        planner->has_limit |= is_limit;
        if (column && column->flags & PARAMETER)
            consider_parameter(planner, i);
        else if (column && can_test(planner, i, column))
            consider_test(planner, i, column);
    }
}

uint64_t plan_filter_only_columns(const struct table *table, const struct plan *plan) {
    uint64_t columns = 0;
    for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        if (term->column < LAST_USED_BIT && table->columns[term->column].flags & VARIED)
            columns |= 1ULL << term->column;
    return columns;
}

static bool copy_order(struct planner *planner) {
    const sqlite3_index_info *info = planner->info;
    if (info->nOrderBy == 0 || info->nOrderBy > MAX_ORDER_KEYS)
        return false;
    for (int i = 0; i < info->nOrderBy; i++) {
        int column = info->aOrderBy[i].iColumn;
        if (column < 0 || planner->table->columns[column].flags & (PARAMETER | TRANSIENT) ||
            planner->table->columns[column].type == COLUMN_STACK)
            return false;
        planner->plan.order[i].column = column;
        planner->plan.order[i].descending = info->aOrderBy[i].desc;
    }
    planner->plan.order_count = (size_t)info->nOrderBy;
    return true;
}

static enum delivery choose_delivery(struct planner *planner) {
    const struct table *table = planner->table;
    const struct plan *plan = &planner->plan;
    if (table->size == TABLE_FUNCTION || !copy_order(planner))
        return DELIVER_ANY;
    unsigned first = table->columns[plan->order[0].column].flags;
    bool is_alone = plan->order_count == 1;
    bool then_id = !is_alone && table->columns[plan->order[1].column].flags & IS_ID && !table->id_repeats &&
                   plan->order[1].descending == plan->order[0].descending;
    if (!table->open && first & IS_ID && (is_alone || !table->id_repeats))
        return DELIVER_BY_ID;
    if (!table->open && first & IS_TIME && table->source->kind != SOURCE_SAMPLES && (is_alone || then_id))
        return DELIVER_BY_TIME;
    // Newer versions report "GROUP BY x ORDER BY x" as a plain order. SQLite itself is quick at the top N.
    bool groups = sqlite3_vtab_distinct(planner->info) != 0;
    bool is_worth_it = table->size == TABLE_LARGE && (groups || !planner->has_limit) &&
                       is_narrow(table, plan->used, groups ? MOST_SORTED_COLUMNS : MOST_ORDERED_COLUMNS);
    return is_worth_it ? DELIVER_SORTED : DELIVER_ANY;
}

// With true costs SQLite would put the trace outside a join with an unanalysed table, so a large table prices
// that out. A plain filter lowers no cost, or an OR would become several scans.
static void estimate(const struct planner *planner) {
    const struct table *table = planner->table;
    double rows = table->size == TABLE_LARGE ? 4e6 : table->size == TABLE_SMALL ? 2000 : 2;
    bool is_look_up = planner->can_seek || planner->can_look_up;
    double cost = is_look_up ? (table->size == TABLE_LARGE ? 1000 : 2) : rows;
    if (table->size == TABLE_LARGE && planner->misses_join)
        cost = table->open ? 1e15 : table->id_repeats ? 1e21 : 1e18;
    planner->info->estimatedCost = planner->plan.delivery == DELIVER_UNBOUND ? 1e30 : cost;
    planner->info->estimatedRows = (sqlite3_int64)(is_look_up ? MIN(rows, cost / 2) : rows);
}

static char *format_plan(const struct plan *plan) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "%s used:%llx", delivery_names[plan->delivery], (unsigned long long)plan->used);
    for (size_t i = 0; i < plan->order_count; i++)
        sqlite3_str_appendf(text, " by:%d%s", plan->order[i].column, plan->order[i].descending ? "-" : "");
    for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        sqlite3_str_appendf(text, " test:%d:%d:%d:%d", term->column, term->operator_code, term->is_literal,
                            term->is_exact);
    return sqlite3_str_finish(text);
}

static int take_number(char **text) {
    return (int)strtol(strchr(*text, ':') + 1, text, 10);
}

void plan_parse(const char *text, struct plan *plan) {
    char *rest;
    plan->order_count = plan->term_count = 0;
    for (plan->delivery = DELIVER_ANY; !starts_with(text, delivery_names[plan->delivery]);)
        plan->delivery++;
    plan->used = strtoull(strchr(text, ':') + 1, &rest, 16);
    for (; starts_with(rest, " by:"); rest += plan->order[plan->order_count++].descending) {
        plan->order[plan->order_count].column = take_number(&rest);
        plan->order[plan->order_count].descending = *rest == '-';
    }
    while (*rest) {
        struct term *term = &plan->terms[plan->term_count++];
        term->column = take_number(&rest);
        term->operator_code = take_number(&rest);
        term->is_literal = take_number(&rest);
        term->is_exact = take_number(&rest);
    }
}

static unsigned parameters_of(const struct table *table) {
    unsigned parameters = 0;
    for (size_t i = 0; i < table->column_count && table->columns[i].flags & PARAMETER; i++)
        parameters |= 1U << i;
    return parameters;
}

int plan_query(const struct table *table, sqlite3_index_info *info) {
    struct planner planner = {table, info, .plan.used = info->colUsed};
    consider_constraints(&planner);
    if (planner.wanted & ~planner.bound)
        return SQLITE_CONSTRAINT;
    // Any other use of a parameter would silently read the default.
    bool is_unbound = ((info->colUsed & parameters_of(table)) | table->required_parameters) & ~planner.bound;
    planner.plan.delivery = is_unbound ? DELIVER_UNBOUND : choose_delivery(&planner);
    info->orderByConsumed = !is_unbound && planner.plan.delivery != DELIVER_ANY;
    planner.plan.order_count = info->orderByConsumed ? planner.plan.order_count : 0;
    estimate(&planner);
    info->idxStr = format_plan(&planner.plan);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

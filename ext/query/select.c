#include "ext/query/select.h"

#include "decoder/base/cancellation.h"

// The columns that were asked for, and where they go.
struct selection {
    const struct column *columns[MAX_SELECTED];
    size_t count;
    row_visitor *visit;
    void *context;
};

static bool visit_part(const struct selection *selection, const struct column_reader *reader,
                       const struct part *part) {
    for (size_t at = part->first; at < part->end; at++) {
        struct cell cells[MAX_SELECTED];
        for (size_t i = 0; i < selection->count; i++)
            cells[i] = part_read_one(reader, part, selection->columns[i], part_row(part, at));
        if (failed() || !selection->visit(selection->context, cells))
            return false;
    }
    return keep_going();
}

bool select_each(const struct request *request, const char *const *names, row_visitor *visit, void *context) {
    struct query query = {.request = *request};
    struct selection selection = {.visit = visit, .context = context};
    for (; names[selection.count]; selection.count++)
        selection.columns[selection.count] = request_use(&query.request, names[selection.count]);
    if (failed() || !query_begin(&query))
        return false;
    struct row_source *source = query_source(&query);
    for (struct part part; source && row_source_next(source, &part);)
        if (!visit_part(&selection, &query.request.filter.reader, &part))
            break;
    row_source_free(source);
    return !failed();
}

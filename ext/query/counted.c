#include "ext/query/counted.h"

#include "ext/query/aggregation.h"
#include "ext/query/tuple_source.h"

static bool restrict_base(struct request *base, const struct request *request) {
    return request_window(base, request_parameter(request, "since_ns"),
                          request_parameter(request, "until_ns")) &&
           request_equal(base, "tid", request_parameter(request, "only_tid")) &&
           request_equal(base, "comm", request_parameter(request, "only_comm")) &&
           request_equal(base, "cpu", request_parameter(request, "only_cpu")) && request_settle(base);
}

static void describe_tuples(const struct request *request, const struct counted *counted,
                            struct tuple_view *view, struct counted_batch *batch) {
    for (size_t i = 0; i < counted->dimension_count; i++)
        view_add_dimension(view, &counted->dimensions[i], false);
    for (size_t i = 0; i < counted->measure_count; i++) {
        const struct column *measure = &counted->measures[i];
        if (request_uses(request, (size_t)table_column_named(request->table, measure->name)))
            view_add_measure(view, measure);
        batch->sum_of_measure[i] = view_sum_of(view, measure);
    }
    batch->layout = view->layout;
}

struct row_source *counted_source(const struct request *request, const struct counted *counted) {
    struct tuple_source *source = tuple_source_new(&request->filter, NULL, sizeof(struct counted_batch));
    if (!source)
        return NULL;
    struct counted_batch *batch = (struct counted_batch *)source->batch;
    batch->trace = request->trace;
    struct tuple_view view = {0};
    describe_tuples(request, counted, &view, batch);
    struct request base;
    request_start(&base, request->trace, counted->base);
    base.is_counted = true;
    if (restrict_base(&base, request))
        aggregate_request(&base, &view, &source->own_store);
    return tuple_source_of_own_store(source);
}

#include "ext/tables/report.h"

const struct report *report_named(const char *name) {
    for (const struct report *report = all_reports; report->name; report++)
        if (strcmp(report->name, name) == 0)
            return report;
    return NULL;
}

size_t report_parameter_count(const struct report *report) {
    size_t count = 0;
    while (report->fields[count].role != FIELD_COLUMN)
        count++;
    return count;
}

int report_parameter_named(const struct report *report, const char *name) {
    for (size_t i = 0; i < report_parameter_count(report); i++)
        if (strcmp(report->fields[i].name, name) == 0)
            return (int)i;
    return -1;
}

/* Prometheus's text format. */
#include "client/flow/metrics/exposition.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void metric_head(FILE *file, const char *name, const char *type, const char *help)
{
    fprintf(file, "# HELP sigpipe_%s %s\n# TYPE sigpipe_%s %s\n", name, help, name, type);
}

static void print_series(FILE *file, const char *name, const char *const *labels)
{
    fprintf(file, "sigpipe_%s", name);
    for (size_t i = 0; labels[i]; i += 2) {
        fprintf(file, "%s%s=\"", i ? "," : "{", labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (strchr("\\\"\n", *at))
                fputc('\\', file);
            fputc(*at == '\n' ? 'n' : *at, file);
        }
        fputs(labels[i + 2] ? "\"" : "\"}", file);
    }
}

void metric_count(FILE *file, const char *name, const char *const *labels, uint64_t count)
{
    print_series(file, name, labels);
    fprintf(file, " %" PRIu64 "\n", count);
}

/* printf() may write "-nan", which would cost the whole scrape. */
void metric_real(FILE *file, const char *name, const char *const *labels, double value)
{
    print_series(file, name, labels);
    if (isnan(value))
        fputs(" NaN\n", file);
    else if (isinf(value))
        fputs(value > 0 ? " +Inf\n" : " -Inf\n", file);
    else
        fprintf(file, " %.12g\n", value);
}

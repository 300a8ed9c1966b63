/* LTTng-UST reads this several times over, to make its two tracepoints. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_provider.h"

#if !defined(BENCH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_PROVIDER_H
#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, enter, LTTNG_UST_TP_ARGS(unsigned, id),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(unsigned, id, id)))
LTTNG_UST_TRACEPOINT_EVENT(bench, leave, LTTNG_UST_TP_ARGS(unsigned, id),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(unsigned, id, id)))
#endif

#include <lttng/tracepoint-event.h>

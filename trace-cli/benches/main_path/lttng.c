/* LTTng-UST, with its provider linked in. */
#define _LGPL_SOURCE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_provider.h"
#include "timed.h"

static inline void pair(void) {
    lttng_ust_tracepoint(bench, enter, 1);
    lttng_ust_tracepoint(bench, leave, 1);
}

int main(int argc, char **argv) {
    time_pairs(argc, argv);
    return 0;
}

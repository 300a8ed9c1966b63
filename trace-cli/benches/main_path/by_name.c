/* The C interface, which looks its name up for every event. */
#include <rtrace.h>

#include "timed.h"

static inline void pair(void) {
    rtrace_enter("region");
    rtrace_leave("region");
}

int main(int argc, char **argv) {
    time_pairs(argc, argv);
    return 0;
}

/* The C interface, which looks its name up for every event. */
#include <rtrace.h>

#include "timed.h"

static inline void pair(void) {
    rtrace_enter("region");
    rtrace_leave("region");
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    time_pairs(argv);
    return 0;
}

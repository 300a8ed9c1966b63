/* The macro of rtrace.h, as C or as C++. */
#include <rtrace.h>

#include "timed.h"

static inline void pair(void) {
    RTRACE_REGION("region");
    NOTHING();
}

int main(int argc, char **argv) {
    time_pairs(argc, argv);
    return 0;
}

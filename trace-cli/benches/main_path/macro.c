/* The macro of rtrace.h, as C or as C++. */
#include <rtrace.h>

#include "timed.h"

static inline void pair(void) { RTRACE_REGION("region"); }

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    time_pairs(argv);
    return 0;
}

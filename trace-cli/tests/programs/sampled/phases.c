/* phases RELAX_MS NORM_MS: runs two functions for so long within a region, and then sleeps in another. */
#include "burn.h"

#include <rtrace.h>
#include <stdlib.h>
#include <unistd.h>

BURNER(relax)
BURNER(norm)

__attribute__((noinline)) void solve(long relax_ms, long norm_ms) {
    {
        RTRACE_REGION("step");
        relax(relax_ms);
        norm(norm_ms);
    }
    RTRACE_REGION("rest");
    usleep(100000);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    RTRACE_REGION("all");
    solve(atol(argv[1]), atol(argv[2]));
    return 0;
}

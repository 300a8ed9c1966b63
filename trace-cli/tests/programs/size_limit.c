/* size_limit BYTES CALLS: records under that limit on the size of a file, checking errno throughout. */
#include "common.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    CHECK(argc == 3);
    rlim_t limit = (rlim_t)atol(argv[1]);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0);
    long calls = atol(argv[2]);
    errno = EDOM;
    for (long i = 0; i < calls; i++) {
        record("step", 1);
        /* Random values do not compress, so the trace is sure to grow. */
        rtrace_counter("noise", drand48());
        CHECK(errno == EDOM);
    }
    return 0;
}

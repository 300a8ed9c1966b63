/* steps CALLS: records "step" that many times within "all". */
#include "common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    rtrace_enter("all");
    record("step", atol(argv[1]));
    rtrace_leave("all");
    puts("done");
    return 0;
}

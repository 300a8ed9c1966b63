/* Prints the last time of every call of a recursion, and of a region from long before. */
#include <rtrace.h>
#include <stdio.h>

static void descend(int levels) {
    RTRACE_REGION_START("descend");
    for (int i = 0; i < 700; i++) {
        RTRACE_REGION("filler");
    }
    if (levels) descend(levels - 1);
    RTRACE_REGION_END("descend");
    printf("%.0f\n", RTRACE_LAST_TIME("descend") * 1e9);
}

int main(void) {
    RTRACE_SECTION("early", rtrace_flush());
    for (int round = 0; round < 3; round++) descend(99);
    printf("%.0f\n", RTRACE_LAST_TIME("early") * 1e9);
    return 0;
}

/* Runs 10,000 threads in turn with 256 descriptors allowed, and prints its peak memory in KiB. */
#include "common.h"
#include <sys/resource.h>

static void *task(void *unused) {
    record("task", 1);
    return unused;
}

int main(void) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}) == 0);
    for (int i = 0; i < 10000; i++) join(spawn(task, 0));
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    long peak = -1;
    for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak);
    printf("%ld\n", peak);
    return 0;
}

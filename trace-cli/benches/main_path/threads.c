/* THREADS threads each record PAIRS regions, and all are alive at once. Prints the peak memory in KiB. */
#include <pthread.h>
#include <rtrace.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t all;
static long pairs;

static void *work(void *unused) {
    for (long i = 0; i < pairs; i++) {
        RTRACE_REGION("region");
    }
    pthread_barrier_wait(&all);
    return unused;
}

int main(int argc, char **argv) {
    static pthread_t threads[1000];
    int count = argc == 3 ? atoi(argv[1]) : 0;
    if (count < 1 || count > 1000 || pthread_barrier_init(&all, NULL, count)) return 2;
    pairs = atol(argv[2]);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL)) return 1;
    work(NULL);
    for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);

    char line[256];
    long peak;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %ld", &peak) == 1) return printf("%ld\n", peak) < 0;
    return 1;
}

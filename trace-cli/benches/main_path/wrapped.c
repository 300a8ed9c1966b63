/* Prints the nanoseconds that rtrace adds to a free mutex, to a small write and to a buffered fwrite.
 *
 * Blocks of calls go by turns through the program's imports, which rtrace has redirected, and straight into the C
 * library, so that both meet the same noise. Each figure is the median of the blocks' differences.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BLOCKS = 401, CALLS = 2000 };

typedef int (*Lock)(pthread_mutex_t *);
typedef ssize_t (*Write)(int, const void *, size_t);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int file;
static FILE *streams[2];
static Lock volatile locks[2];
static Write volatile writes[2];

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static void lock_block(int way) {
    for (int call = 0; call < CALLS; call++) {
        locks[way](&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void write_block(int way) {
    lseek(file, 0, SEEK_SET);
    for (int call = 0; call < CALLS; call++) writes[way](file, "8 bytes.", 8);
}

static void fwrite_block(int way) {
    for (int call = 0; call < CALLS; call++) fwrite("8 bytes.", 8, 1, streams[way]);
    rewind(streams[way]);
}

static int compare(const void *one, const void *other) {
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

static void measure(void (*block)(int)) {
    static double added[BLOCKS];
    for (int index = 0; index < BLOCKS; index++) {
        double ns[2];
        for (int turn = 0; turn < 2; turn++) {
            int way = (index + turn) % 2;
            double start = now_ns();
            block(way);
            ns[way] = now_ns() - start;
        }
        added[index] = (ns[1] - ns[0]) / CALLS;
    }
    qsort(added, BLOCKS, sizeof *added, compare);
    printf("%.2f\n", added[BLOCKS / 2]);
}

static void *sleep_for_ever(void *unused) {
    pause();
    return unused;
}

int main(void) {
    /* With one thread, glibc would lock with no atomic instruction. */
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    locks[0] = (Lock)dlvsym(RTLD_DEFAULT, "pthread_mutex_lock", "GLIBC_2.2.5");
    locks[1] = pthread_mutex_lock;
    writes[0] = (Write)dlvsym(RTLD_DEFAULT, "write", "GLIBC_2.2.5");
    writes[1] = write;
    if (locks[0] == locks[1] || writes[0] == writes[1]) return 1;
    file = open("small", O_WRONLY | O_CREAT, 0600);
    /* A stream cannot be reached past rtrace, but one on a file that looks like a runtime's is not recorded. */
    streams[0] = fopen("left_out_segment.0", "w");
    streams[1] = fopen("buffered", "w");
    measure(lock_block);
    measure(write_block);
    measure(fwrite_block);
    return 0;
}

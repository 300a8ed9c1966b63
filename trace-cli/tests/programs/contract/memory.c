/* memory WHEN SPARE: takes all the address space but SPARE pages, before its first event or after so many names.
 * It goes on recording, in new threads too, and must end well. */
#include "../common.h"
#include <sys/mman.h>
#include <sys/resource.h>

#define PAGE 4096
#define THREADS 300

static char stack[1 << 18] __attribute__((aligned(PAGE)));

static void record_new_names(int from, int count) {
    char name[64];
    for (int i = from; i < from + count; i++) {
        snprintf(name, sizeof name, "region %d", i);
        record(name, 1);
    }
}

static void *brief(void *unused) {
    record("brief", 100);
    return unused;
}

static void take_all_memory(int spare_pages) {
    void *spare = mmap(NULL, (size_t)(spare_pages + 1) * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(spare != MAP_FAILED && !setrlimit(RLIMIT_AS, &(struct rlimit){1L << 31, 1L << 31}));
    for (size_t size = 1L << 30; size >= PAGE; size /= 2)
        while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) continue;
    while (malloc(16)) continue;
    if (spare_pages) munmap(spare, (size_t)spare_pages * PAGE);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int names = atoi(argv[1]);
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstack(&attributes, stack, sizeof stack));
    /* Each thread's start takes one small block, which the last one's end gives back. */
    void *for_threads = malloc(2000);
    record_new_names(0, names);
    take_all_memory(atoi(argv[2]));
    free(for_threads);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (!pthread_create(&thread, &attributes, brief, NULL)) join(thread);
    }
    record("step", 500000);
    record_new_names(names, 200000);
    return 42;
}

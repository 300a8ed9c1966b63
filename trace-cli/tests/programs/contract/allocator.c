/* Counts the calls that reach its allocator while it records, and prints them. With an argument it starts one idle thread. */
#include "common.h"
#include <stdatomic.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_int calls;

static UNTRACED void *counted(void *block) {
    calls++;
    return block;
}

UNTRACED void *malloc(size_t size) { return counted(__libc_malloc(size)); }
UNTRACED void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
UNTRACED void *realloc(void *block, size_t size) { return counted(__libc_realloc(block, size)); }
UNTRACED int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = counted(__libc_memalign(alignment, size));
    return 0;
}

static UNTRACED void *idle(void *unused) { return pause(), unused; }
static UNTRACED void *busy(void *unused) { return work(), unused; }

static __attribute__((constructor)) UNTRACED void before_main(void) { calls = 0; }

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc > 1 && argv[1]) CHECK(!pthread_create(&thread, NULL, idle, NULL));
    work();
    CHECK(!pthread_create(&thread, NULL, busy, NULL) && !pthread_join(thread, NULL));
    int total = calls;
    printf("%d\n", total);
    return 0;
}

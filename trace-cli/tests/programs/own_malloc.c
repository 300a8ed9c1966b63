/* For -finstrument-functions: replaces malloc with one that makes calls while it holds its lock. */
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#ifdef ANNOTATED
#include <rtrace.h>
#endif

#ifdef ONLY_CARVE
#define OUTER __attribute__((no_instrument_function))
#else
#define OUTER
#endif

static _Alignas(16) char arena[64 << 20];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *carve(size_t size) {
#ifdef ANNOTATED
    RTRACE_FUNCTION();
#endif
    if (size > sizeof arena - used - 32) return NULL;
    char *block = arena + used + 16;
    memcpy(block - 16, &size, sizeof size);
    used += 16 + (size + 15) / 16 * 16;
    return block;
}

OUTER void *malloc(size_t size) {
    pthread_mutex_lock(&lock);
    void *block = carve(size);
    pthread_mutex_unlock(&lock);
    return block;
}

OUTER void free(void *block) { (void)block; }

OUTER void *calloc(size_t count, size_t size) { return malloc(count * size); }

OUTER void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    size_t had = 0;
    if (old) memcpy(&had, (char *)old - 16, sizeof had);
    return block && old ? memcpy(block, old, had < size ? had : size) : block;
}

OUTER static void allocate(void) { free(malloc(24)); }

OUTER static void *run(void *unused) {
    for (int i = 0; i < 100000; i++) allocate();
    return unused;
}

#ifdef EARLY
__attribute__((constructor)) OUTER static void early(void) { allocate(); }
#endif

int main(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL)) return 1;
    run(NULL);
    return pthread_join(thread, NULL);
}

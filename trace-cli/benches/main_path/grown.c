/* grown DIMENSION SIZE: a program that is large in one way, and small in all others. */
#include <fcntl.h>
#include <pthread.h>
#include <rtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void make_call(const char *name) {
    rtrace_enter(name);
    rtrace_leave(name);
}

static void grow_events(long size) {
    for (long event = 0; event < size; event += 2) {
        RTRACE_REGION("step");
    }
}

static void grow_depth(long size) {
    for (long level = 0; level < size; level++) rtrace_enter("level");
    for (long level = 0; level < size; level++) rtrace_leave("level");
}

/* Each half of the paths lies under a region of its own. */
static void grow_paths(long size) {
    static const char *const halves[] = {"lower", "upper"};
    for (int half = 0; half < 2 && size > 1; half++) {
        rtrace_enter(halves[half]);
        grow_paths((size - 1) / 2);
        rtrace_leave(halves[half]);
    }
}

static void grow_names(long size) {
    for (long number = 0; number < size; number++) {
        char name[32];
        snprintf(name, sizeof name, "region %ld", number);
        make_call(name);
    }
}

static void *run_task(void *unused) {
    make_call("task");
    return unused;
}

static void grow_threads(long size) {
    for (long number = 0; number < size; number++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_task, NULL) != 0) abort();
        pthread_join(thread, NULL);
    }
}

/* All the spans are open at once. */
static void grow_asynchronous_spans(long size) {
    unsigned long long *handles = calloc((size_t)size, sizeof *handles);
    if (!handles) abort();
    for (long number = 0; number < size; number++) handles[number] = rtrace_async_begin("request");
    for (long number = 0; number < size; number++) rtrace_async_end(handles[number]);
    free(handles);
}

static void grow_files(long size) {
    for (long number = 0; number < size; number++) {
        char path[32];
        snprintf(path, sizeof path, "part-%ld", number);
        int file = open(path, O_WRONLY | O_CREAT, 0600);
        if (file < 0 || write(file, "x", 1) != 1) abort();
        close(file);
        unlink(path);
    }
}

/* Runs for so many milliseconds. */
static void grow_samples(long size) {
    while (clock() / (CLOCKS_PER_SEC / 1000) < size) {
        for (volatile int turn = 0; turn < 100000; turn++) continue;
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*grow)(long size);
    } dimensions[] = {
        {"events", grow_events},   {"depth", grow_depth},
        {"paths", grow_paths},     {"names", grow_names},
        {"threads", grow_threads}, {"asynchronous spans", grow_asynchronous_spans},
        {"files", grow_files},     {"samples", grow_samples},
    };
    for (size_t index = 0; argc == 3 && index < sizeof dimensions / sizeof *dimensions; index++) {
        if (strcmp(argv[1], dimensions[index].name) == 0) {
            RTRACE_REGION("main");
            dimensions[index].grow(atol(argv[2]));
            return 0;
        }
    }
    return 2;
}

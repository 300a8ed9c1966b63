/* Annotated code in places that are hard on a tracer. The first argument picks one. */
#include <dlfcn.h>
#include <pthread.h>
#include <rtrace.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

#ifdef PLUGIN
static void *work(void *unused) {
    RTRACE_REGION("in plugin");
    return unused;
}

/* The loader holds its lock while this waits. */
__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (!pthread_create(&thread, NULL, work, NULL)) pthread_join(thread, NULL);
}
#else
static sigjmp_buf timeout;

static void time_out(int number) { siglongjmp(timeout, number); }

static void jump_out_of_events(void) {
    signal(SIGALRM, time_out);
    for (volatile int round = 0; round < 50; round++) {
        if (sigsetjmp(timeout, 1)) continue;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL);
        for (;;) RTRACE_MARK("spin");
    }
    for (int i = 0; i < 1000; i++) RTRACE_SECTION("later", );
    pthread_exit(NULL);
}

static void run_out_of_memory(void) {
    char name[64];
    RTRACE_SECTION("before", );
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20});
    for (int i = 0; i < 200000; i++) {
        snprintf(name, sizeof name, "region %d", i);
        RTRACE_REGION(name);
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "jump")) jump_out_of_events();
    if (!strcmp(argv[1], "memory")) run_out_of_memory();
    for (int i = 2; i < argc; i++)
        if (dlclose(dlopen(argv[i], RTLD_NOW))) return 1;
    return 0;
}
#endif

/* Scenes whose time is known. The first argument names one. It includes nothing of rtrace's. */
#include "burn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

BURNER(light)
BURNER(in_thread)
BURNER(in_child)
BURNER(after_exec)
BURNER(innermost)

static volatile int is_done;
static volatile double sink;

__attribute__((noinline)) void heavy(long milliseconds) {
    long long end = running_ns() + milliseconds * 1000000LL;
    while (running_ns() < end) {
        for (int step = 0; step < 100000; step++) sink = sink / 1.0001 + step; /* the hottest line */
        for (int step = 0; step < 10000; step++) sink += step;
    }
}

static void stay_on_one_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static pthread_t spawn(void *(*body)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0) exit(2);
    return thread;
}

static void *compete(void *unused) {
    while (!is_done) {}
    return unused;
}

static void *yield_until_done(void *unused) {
    while (!is_done) sched_yield();
    return unused;
}

static void *burn_in_thread(void *unused) {
    in_thread(200);
    return unused;
}

/* Prints the main thread's time on a processor, its time asleep, and the rest of its life since `began`. */
static void print_ledger(long long began, long long asleep) {
    long long running = running_ns();
    printf("%lld %lld %lld\n", running, asleep, read_ns(CLOCK_MONOTONIC) - began - running - asleep);
}

static long long sleep_ns(long milliseconds) {
    long long began = read_ns(CLOCK_MONOTONIC);
    usleep(milliseconds * 1000);
    return read_ns(CLOCK_MONOTONIC) - began;
}

/* 900 ms in `heavy`, 300 in `light` beside a competitor, 400 in the kernel, and 500 asleep. */
static void shares(void) {
    static char buffer[4 << 20];
    long long began = read_ns(CLOCK_MONOTONIC);
    heavy(900);
    long long asleep = sleep_ns(500);

    int zeros = open("/dev/zero", O_RDONLY);
    long long end = running_ns() + 400000000;
    while (running_ns() < end)
        if (read(zeros, buffer, sizeof buffer) < 0) exit(2);

    stay_on_one_cpu();
    pthread_t competitor = spawn(compete);
    light(300);
    is_done = 1;
    print_ledger(began, asleep);
    pthread_detach(competitor);
}

/* Two threads yield one processor to each other for 600 ms each, and then the first sleeps and computes. */
static void storm(void) {
    long long began = read_ns(CLOCK_MONOTONIC);
    stay_on_one_cpu();
    pthread_t other = spawn(yield_until_done);
    while (running_ns() < 600000000) sched_yield();
    is_done = 1;
    long long asleep = sleep_ns(1500);
    light(200);
    asleep += sleep_ns(100);
    print_ledger(began, asleep);
    pthread_join(other, NULL);
}

/* 200 ms each in a thread, a forked child, the program that the child becomes, and a plugin. */
static void family(char *program, const char *plugin) {
    pthread_join(spawn(burn_in_thread), NULL);
    if (fork() == 0) {
        in_child(200);
        execl(program, program, "after_exec", NULL);
        _exit(2);
    }
    wait(NULL);
    void (*in_plugin)(long) = (void (*)(long))dlsym(dlopen(plugin, RTLD_NOW), "in_plugin");
    in_plugin(200);
}

/* A frame that is larger than the sampler's copy of the stack. */
__attribute__((noinline)) void huge_frame(void) {
    volatile char array[240 << 10];
    array[0] = 0;
    innermost(200);
    sink += array[0];
}

/* GCC describes a frame that is aligned anew and has a variable size by an expression. */
__attribute__((noinline)) void realigned_frame(int len) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char variable[len];
    aligned[0] = variable[0] = 0;
    innermost(200);
    sink += aligned[0] + variable[0];
}

__attribute__((noinline)) void on_signal(int signal) {
    innermost(200);
    sink += signal;
}

#define SPINNER(name) \
    __attribute__((noinline)) void name(long long end) { \
        volatile double sum = __LINE__; \
        while (read_ns(CLOCK_MONOTONIC) < end) \
            for (int step = 0; step < 3000; step++) sum += step; \
    }
SPINNER(first_quarter)
SPINNER(other_quarters)

/* Repeats every 4 ms, which is the period of a sampler at exactly 250 Hz. */
static void periodic(void) {
    while (running_ns() < 2000000000) {
        long long start = read_ns(CLOCK_MONOTONIC) / 4000000 * 4000000;
        first_quarter(start + 1000000);
        other_quarters(start + 4000000);
    }
}

/* Prints how many waits were interrupted, between bursts of computing. */
static void waits(void) {
    int interrupted = 0;
    int epoll = epoll_create1(0);
    struct epoll_event event;
    struct timespec nap = {0, 1000000};
    for (int round = 0; round < 60; round++) {
        light(3);
        interrupted += poll(NULL, 0, 1) < 0;
        interrupted += epoll_wait(epoll, &event, 1, 1) < 0;
        interrupted += nanosleep(&nap, NULL) < 0;
    }
    sigset_t pending;
    sigpending(&pending);
    printf("%d interrupted, %d pending, children: %s\n", interrupted, !sigisemptyset(&pending),
           waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD ? "none" : "some");
}

/* Touches 20,000 new pages. */
__attribute__((noinline)) void touch_pages(void) {
    size_t len = 20000 * 4096L;
    volatile char *pages = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, len, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < len; offset += 4096) pages[offset] = 1;
}

/* Runs for 300 ms on each processor of the first two, whichever it was started on. */
static void wander(void) {
    for (int cpu = 0; cpu < 2; cpu++) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        light(300);
    }
}

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (!strcmp(scene, "shares")) shares();
    if (!strcmp(scene, "storm")) storm();
    if (!strcmp(scene, "family")) family(arguments[0], arguments[2]);
    if (!strcmp(scene, "after_exec")) after_exec(200);
    if (!strcmp(scene, "huge_frame")) huge_frame();
    if (!strcmp(scene, "realigned_frame")) realigned_frame(count * 100);
    if (!strcmp(scene, "periodic")) periodic();
    if (!strcmp(scene, "waits")) waits();
    if (!strcmp(scene, "touch_pages")) touch_pages();
    if (!strcmp(scene, "wander")) wander();
    if (!strcmp(scene, "light")) light(atol(arguments[2]));
    if (!strcmp(scene, "signal")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    }
    if (!strcmp(scene, "endless")) {
        heavy(500);
        close(creat("../has-run", 0600));
        for (;;) light(100);
    }
    return 0;
}

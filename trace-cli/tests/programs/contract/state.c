/* Prints what a process can ask the system about itself, after it has recorded, in a thread, and in a forked child. */
#include "common.h"
#include <dlfcn.h>
#include <locale.h>
#include <sched.h>
#include <sys/stat.h>

static UNTRACED void print_signals(void) {
    sigset_t blocked, pending;
    stack_t alternate;
    CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigpending(&pending) && !sigaltstack(NULL, &alternate));
    printf("alternate stack %d\n", alternate.ss_flags);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        /* The C library keeps two numbers for its threads. */
        if (sigaction(number, NULL, &action)) continue;
        const char *how = action.sa_handler == SIG_DFL ? "default" : action.sa_handler == SIG_IGN ? "ignored" : "handled";
        printf("signal %d %s blocked %d pending %d\n", number, how, sigismember(&blocked, number), sigismember(&pending, number));
    }
}

static UNTRACED void print_descriptors(void) {
    static int opened[4096];
    int count = 0;
    for (int number = 0; number < getdtablesize(); number++)
        if (fcntl(number, F_GETFD) >= 0) printf("descriptor %d flags %d\n", number, fcntl(number, F_GETFD));
    while ((opened[count] = open("/dev/null", O_RDONLY)) >= 0) count++;
    printf("%d more descriptors, from %d to %d\n", count, opened[0], opened[count - 1]);
    while (count--) close(opened[count]);
}

static UNTRACED void print_settings(void) {
    static const char *const links[] = {"ns/cgroup", "ns/ipc", "ns/mnt", "ns/net", "ns/pid", "ns/user", "ns/uts", "cwd", "root"};
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit limit;
        CHECK(!getrlimit(resource, &limit));
        printf("limit %d %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
    }
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        char path[64], target[4096] = "";
        snprintf(path, sizeof path, "/proc/thread-self/%s", links[i]);
        CHECK(readlink(path, target, sizeof target - 1) > 0);
        printf("%s %s\n", links[i], target);
    }
    cpu_set_t cpus;
    CHECK(!sched_getaffinity(0, sizeof cpus, &cpus));
    mode_t mask = umask(0);
    umask(mask);
    printf("cpus %d policy %d nice %d umask %o\n", CPU_COUNT(&cpus), sched_getscheduler(0), getpriority(PRIO_PROCESS, 0), mask);
    printf("locale %s random %d alarm %u\n", setlocale(LC_ALL, NULL), rand(), alarm(0));
    printf("children %d\n", waitpid(-1, NULL, WNOHANG | __WALL));
}

static UNTRACED void *record_and_print(void *unused) {
    CHECK(!dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    for (int i = 0; i < STEPS; i++) step();
    printf("errno %d\n", errno);
    printf("loader %s\n", dlerror());
    nap(50);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
    printf("cancel %d\n", cancel_state);
    print_signals();
    print_descriptors();
    print_settings();
    fflush(stdout);
    return unused;
}

UNTRACED int main(void) {
    pthread_t thread;
    record_and_print(NULL);
    CHECK(!pthread_create(&thread, NULL, record_and_print, NULL) && !pthread_join(thread, NULL));
    if (fork()) return wait(NULL) < 0;
    record_and_print(NULL);
    return 0;
}

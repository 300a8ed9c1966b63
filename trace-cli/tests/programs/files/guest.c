/* Prints what it notices of the C library's calls, in the situations that a wrapper could get wrong. */
#include "common.h"
#include <linux/seccomp.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

static void errors(void) {
    int file = create("errors");
    errno = EDOM;
    for (int turn = 0; turn < 1000; turn++) put(file, 1);
    printf("after success: %d\n", errno);
    struct stat status;
    int failed = open("absent/file", O_RDONLY);
    printf("open: %d %d\n", failed, errno);
    failed = stat("absent", &status);
    printf("stat: %d %d\n", failed, errno);
    failed = (int)write(open("errors", O_RDONLY), data, 1);
    printf("write: %d %d\n", failed, errno);
    /* The mode is a variadic argument. */
    CHECK(fstat(openat(AT_FDCWD, "mode", O_CREAT | O_WRONLY, 0541), &status) == 0);
    printf("mode: %o\n", status.st_mode & 0700);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t empty;

static void say_cleaned(void *what) {
    printf("cleaned up %s\n", (char *)what);
    if (strcmp(what, "condition") == 0) pthread_mutex_unlock(&mutex);
}

static void *block(void *what) {
    pthread_cleanup_push(say_cleaned, what);
    if (strcmp(what, "condition") == 0) {
        pthread_mutex_lock(&mutex);
        for (;;) pthread_cond_wait(&never, &mutex);
    }
    if (strcmp(what, "semaphore") == 0) sem_wait(&empty);
    for (int file = create("cancelled");;) CHECK(pwrite(file, data, 100, 0) == 100);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancellation(void) {
    sem_init(&empty, 0, 0);
    char *places[] = {"condition", "semaphore", "write"};
    for (int place = 0; place < 3; place++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, block, places[place]) == 0);
        usleep(20000);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    }
}

static void kinds_of_mutex(void) {
    pthread_mutexattr_t attributes;
    pthread_mutex_t checked;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&checked, &attributes);
    CHECK(pthread_mutex_lock(&checked) == 0);
    printf("locked again: %d\n", pthread_mutex_lock(&checked));

    /* The condition variables of glibc 2.2 would take no clock. */
    pthread_condattr_t monotonic;
    pthread_cond_t timed;
    struct timespec deadline;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&timed, &monotonic);
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += 1;
    int status = pthread_cond_timedwait(&timed, &checked, &deadline);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("timed out: %d, not early: %d\n", status, now.tv_sec >= deadline.tv_sec);
}

static void *die_holding(void *robust) {
    pthread_mutex_lock(robust);
    return NULL;
}

/* Trying any of these locks first would change the outcome. */
static void locks_that_refuse(void) {
    pthread_mutexattr_t attributes;
    pthread_mutex_t robust;
    pthread_t thread;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    CHECK(pthread_create(&thread, NULL, die_holding, &robust) == 0 && pthread_join(thread, NULL) == 0);
    printf("owner died: %d\n", pthread_mutex_lock(&robust));
    pthread_mutex_unlock(&robust);
    for (int turn = 0; turn < 2; turn++) printf("not recoverable: %d\n", pthread_mutex_lock(&robust));

    pthread_mutex_t free_mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_rwlock_t free_lock = PTHREAD_RWLOCK_INITIALIZER;
    printf("bad clock: %d\n", pthread_mutex_clocklock(&free_mutex, 99, &(struct timespec){0, 0}));
    printf("bad time: %d\n", pthread_rwlock_timedrdlock(&free_lock, &(struct timespec){0, -1}));
}

/* Any system call but a read, a write or an exit is fatal after this, and so is reading the cycle counter. */
static void sandboxed_child(void) {
    pid_t child = fork();
    if (child == 0) {
        int file = create("sandboxed");
        put(file, 9);
        /* A process that is under a filter already cannot have strict mode. */
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        put(file, 100);
        syscall(SYS_exit, 0);
    }
    await(child);
}

/* The child shares its parent's memory, and gives the descriptor another file. */
static void shared_memory_child(void) {
    int file = create("parent");
    int other = create("child");
    put(file, 1);
    pid_t child = vfork();
    if (child == 0) {
        dup2(other, file);
        close(other);
        _exit(0);
    }
    await(child);
    put(file, 20);
    put(other, 300);
}

static int handler_file;
static volatile sig_atomic_t handled;
static sigjmp_buf escape;

static void write_in_handler(int number) {
    (void)number;
    if (handled < 500 && write(handler_file, data, 3) == 3) handled++;
}

static void jump_out(int number) { siglongjmp(escape, number); }

static void handlers(void) {
    int file = create("interrupted");
    handler_file = create("handler");
    signal(SIGALRM, write_in_handler);
    struct itimerval often = {{0, 100}, {0, 100}};
    struct itimerval off = {{0, 0}, {0, 0}};
    setitimer(ITIMER_REAL, &often, NULL);
    while (handled < 500) CHECK(pwrite(file, data, 10, 0) == 10);
    setitimer(ITIMER_REAL, &off, NULL);

    signal(SIGALRM, jump_out);
    if (sigsetjmp(escape, 1) == 0) {
        ualarm(20000, 0);
        sem_wait(&empty);
    }
    put(create("after the jump"), 7);
}

__attribute__((constructor)) static void before_main(void) { put(create("constructor"), 11); }

int main(void) {
    errors();
    cancellation();
    kinds_of_mutex();
    locks_that_refuse();
    sandboxed_child();
    shared_memory_child();
    handlers();
    return 0;
}

/* Threads wait for each other in the way that the argument names. Prints the nanoseconds that they measured. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;
static sem_t tickets;
static pthread_mutex_t *nameless;
static atomic_long waited_ns;

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *contend(void *unused) {
    for (int turn = 0; turn < 10; turn++) {
        long start = now_ns();
        pthread_mutex_lock(&ledger);
        waited_ns += now_ns() - start;
        usleep(10000);
        pthread_mutex_unlock(&ledger);
    }
    return unused;
}

static void *take_free_locks(void *unused) {
    for (int turn = 0; turn < 100000; turn++) {
        pthread_mutex_lock(&journal);
        pthread_mutex_unlock(&journal);
        pthread_rwlock_rdlock(&catalog);
        pthread_rwlock_unlock(&catalog);
        sem_post(&tickets);
        sem_wait(&tickets);
    }
    return unused;
}

/* The main thread lets each of these waits last. */
static void *wait_in_each(void *unused) {
    pthread_rwlock_rdlock(&catalog);
    pthread_mutex_lock(nameless); /* NAMELESS */
    sem_wait(&tickets);
    pthread_mutex_lock(&journal);
    pthread_cond_wait(&has_work, &journal);
    pthread_barrier_wait(&meeting);
    usleep(200000);
    return unused;
}

static void end_each_wait(void) {
    usleep(200000);
    pthread_rwlock_unlock(&catalog);
    usleep(200000);
    pthread_mutex_unlock(nameless);
    usleep(200000);
    sem_post(&tickets);
    usleep(200000);
    pthread_cond_signal(&has_work);
    usleep(200000);
    pthread_barrier_wait(&meeting);
}

static void *sleep_in_pool(void *unused) {
    pthread_mutex_lock(&journal);
    for (;;) pthread_cond_wait(&has_work, &journal);
    return unused;
}

static void *take_both(void *is_reversed) {
    pthread_setname_np(pthread_self(), is_reversed ? "reversed" : "forward");
    pthread_mutex_lock(is_reversed ? &journal : &ledger);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(is_reversed ? &ledger : &journal);
    return NULL;
}

static pthread_t threads[4];

static void start(long count, void *(*work)(void *)) {
    for (long index = 0; index < count; index++) pthread_create(&threads[index], NULL, work, (void *)index);
}

static void join(int count) {
    for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

int main(int count, char **words) {
    const char *scene = count > 1 ? words[1] : "";
    sem_init(&tickets, 0, 0);
    pthread_barrier_init(&meeting, NULL, 2);
    if (strcmp(scene, "contend") == 0) {
        start(4, contend);
        join(4);
    } else if (strcmp(scene, "free") == 0) {
        start(1, take_free_locks);
        join(1);
    } else if (strcmp(scene, "each") == 0) {
        nameless = calloc(1, sizeof *nameless);
        pthread_mutex_lock(nameless);
        pthread_rwlock_wrlock(&catalog);
        start(1, wait_in_each);
        end_each_wait();
        join(1);
    } else if (strcmp(scene, "pool") == 0) {
        start(3, sleep_in_pool);
        for (long start = now_ns(); now_ns() < start + 300000000;) continue;
    } else if (strcmp(scene, "deadlock") == 0) {
        start(2, take_both);
        join(2);
    }
    printf("%ld\n", (long)waited_ns);
    return 0;
}

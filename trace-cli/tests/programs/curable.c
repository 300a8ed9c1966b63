/* Threads with the fault that the first argument names, or without it if there is a second. It prints the nanoseconds
 * that it takes. Each piece of work lasts until a set time, so its length does not depend on the machine. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define STEPS 4
#define STEP_SECONDS 0.2

static int is_cured;
static pthread_barrier_t meeting;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void work(double steps) {
    double end = omp_get_wtime() + steps * STEP_SECONDS;
    while (omp_get_wtime() < end) {}
}

static void *update_table(void *unused) {
    for (int step = 0; step < STEPS; step++) {
        if (!is_cured) pthread_mutex_lock(&table_lock);
        work(1);
        if (!is_cured) pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

static void mutex(void) {
    pthread_t threads[2];
    for (int index = 0; index < 2; index++) pthread_create(&threads[index], NULL, update_table, NULL);
    for (int index = 0; index < 2; index++) pthread_join(threads[index], NULL);
}

static void *meet(void *is_slow) {
    for (int step = 0; step < STEPS; step++) {
        work(is_cured ? 2 : is_slow ? 3 : 1);
        pthread_barrier_wait(&meeting);
    }
    return NULL;
}

static void barrier(void) {
    pthread_t slow;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&slow, NULL, meet, "slow");
    meet(NULL);
    pthread_join(slow, NULL);
}

static void *work_briefly(void *unused) {
    work(0.5);
    return unused;
}

/* This has no fault: each round has two new threads, with equal work. */
static void rounds(void) {
    for (int round = 0; round < 10; round++) {
        pthread_t threads[2];
        for (int index = 0; index < 2; index++) pthread_create(&threads[index], NULL, work_briefly, NULL);
        for (int index = 0; index < 2; index++) pthread_join(threads[index], NULL);
    }
}

/* The serial work comes before the program's first event. */
static void serial_start(void) {
    if (!is_cured) work(2 * STEPS);
#pragma omp parallel num_threads(2)
    work(is_cured ? STEPS + 1 : 1);
}

static void critical(void) {
#pragma omp parallel num_threads(2)
    for (int step = 0; step < STEPS; step++) {
        if (is_cured) {
            work(1);
        } else {
#pragma omp critical
            work(1);
        }
    }
}

static void imbalance(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2)
        work(omp_get_thread_num() == 1 && !is_cured ? 2 : 1);
    }
}

static void serial(void) {
    for (int step = 0; step <= STEPS; step++) {
#pragma omp parallel num_threads(2)
        work(is_cured && step < STEPS ? 1.5 : 0.5);
        if (!is_cured && step < STEPS) work(2);
    }
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp master
    for (int step = 0; step < STEPS; step++) {
#pragma omp task
        work(is_cured ? 1 : 2);
        work(1);
#pragma omp taskwait
    }
}

int main(int argc, char **argv) {
    is_cured = argc > 2;
    double start = omp_get_wtime();
    if (!strcmp(argv[1], "mutex")) mutex();
    if (!strcmp(argv[1], "barrier")) barrier();
    if (!strcmp(argv[1], "rounds")) rounds();
    if (!strcmp(argv[1], "serial-start")) serial_start();
    if (!strcmp(argv[1], "critical")) critical();
    if (!strcmp(argv[1], "imbalance")) imbalance();
    if (!strcmp(argv[1], "serial")) serial();
    if (!strcmp(argv[1], "tasks")) tasks();
    printf("%.0f\n", (omp_get_wtime() - start) * 1e9);
    return 0;
}

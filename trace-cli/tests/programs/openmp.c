/* Three threads run each kind of construct a known number of times. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static volatile long total;

static void sweep(void) {
#pragma omp parallel num_threads(3) /* SWEEP */
    {
#pragma omp for schedule(dynamic)
        for (int index = 0; index < 30; index++) usleep(10);
#pragma omp barrier
#pragma omp critical
        total += 1;
    }
    total += 0;
}

int main(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    for (int turn = 0; turn < 4; turn++) sweep();
    /* The workers are idle here, and in no region. */
    usleep(500000);
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        {
            for (int index = 0; index < 10; index++) {
#pragma omp task
                usleep(100);
            }
#pragma omp taskwait
        }
        /* The others try the lock in vain, and then wait 50 ms for it. */
        if (omp_get_thread_num() == 0) omp_set_lock(&lock);
#pragma omp barrier
        if (omp_get_thread_num() != 0 && omp_test_lock(&lock)) total += 1000;
#pragma omp barrier
        if (omp_get_thread_num() == 0) usleep(50000);
        else omp_set_lock(&lock);
        total += 1;
        omp_unset_lock(&lock);
    }
    printf("%ld\n", total);
    return 0;
}

/* One thread cancels each parallel region, while others are in its barrier or past its end. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    for (int turn = 0; turn < 300; turn++) {
#pragma omp parallel num_threads(4)
        {
            if (omp_get_thread_num() == turn % 4) {
#pragma omp cancel parallel
            }
            if (turn % 2 == 0) {
#pragma omp barrier
            }
        }
    }
    printf("%d\n", omp_get_cancellation());
    return 0;
}

/* Four threads queue for one critical section. With an argument, one of them never leaves it. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words) {
    (void)words;
    double waited = 0;
#pragma omp parallel num_threads(4)
    for (int turn = 0; turn < 5; turn++) {
        double start = omp_get_wtime();
#pragma omp critical
        {
            waited += omp_get_wtime() - start;
            if (count > 1) pause();
            usleep(20000);
        }
    }
    printf("%.0f\n", waited * 1e9);
    return 0;
}

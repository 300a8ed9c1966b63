/* One thread of three is late for a barrier, twice. Prints the nanoseconds that the others spent in it. */
#include <omp.h>
#include <rtrace.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    double held = 0;
    for (int late = 1; late < 3; late++) {
#pragma omp parallel num_threads(3) reduction(+ : held)
        {
            if (omp_get_thread_num() == late) RTRACE_SECTION("planted", usleep(300000));
            RTRACE_SECTION("work", usleep(100000));
            double start = omp_get_wtime();
#pragma omp barrier
            if (omp_get_thread_num() != late) held += omp_get_wtime() - start;
        }
    }
    printf("%.0f\n", held * 1e9);
    return 0;
}

/* Has no race, but only the OpenMP runtime orders its threads' accesses. */
#include <stdio.h>

int main(void) {
    long sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int i = 0; i < 100; i++) sum += i;
    printf("%ld\n", sum);
    return 0;
}

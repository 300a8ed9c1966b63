/* Spins for as many milliseconds of CPU as its argument says. A test finds a line by the comment at its end. */
#include <stdlib.h>
#include <time.h>

#ifdef WITH_MPI
#include <mpi.h>

static inline void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD); /* meet waits */
}
#endif

static volatile long sink;

static inline void step(void) { /* step begins */
    for (int turn = 0; turn < 1000000; turn++) sink += turn; /* step works */
}

__attribute__((noinline)) static void spin(long milliseconds) { /* spin begins */
    do {
        step();
    } while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000));
}

int main(int count, char **arguments) { /* main begins */
    spin(count > 1 ? atol(arguments[1]) : 0);
#ifdef WITH_MPI
    MPI_Init(&count, &arguments);
    meet();
    MPI_Finalize();
#endif
    return 0;
}

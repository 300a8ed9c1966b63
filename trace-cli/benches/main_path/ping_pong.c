/* Two ranks pass eight bytes to and fro, by turns through any tracer and straight into Open MPI: the
 * latency itself changes twofold from one second to the next. It takes the number of turns and the round
 * trips in each, and prints the nanoseconds of one call of one rank, traced and not. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct way {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
    double seconds;
};

static void play(struct way *way, int rank, long rounds) {
    double ball = 0, start = MPI_Wtime();
    for (long round = 0; round < rounds; round++) {
        if (rank == 0) way->send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        way->receive(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) way->send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    way->seconds += MPI_Wtime() - start;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long turns = atol(argv[1]), rounds = atol(argv[2]);
    Dl_info library;
    dladdr((void *)MPI_Wtick, &library);
    void *itself = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    struct way traced = {MPI_Send, MPI_Recv, 0}, plain = {dlsym(itself, "PMPI_Send"), dlsym(itself, "PMPI_Recv"), 0};
    /* The first turn warms up. */
    for (long turn = 0; turn <= turns; turn++) {
        if (turn == 1) traced.seconds = plain.seconds = 0;
        play(&traced, rank, rounds);
        play(&plain, rank, rounds);
    }
    double calls = 2.0 * (double)turns * (double)rounds;
    if (rank == 0) printf("%f %f\n", traced.seconds * 1e9 / calls, plain.seconds * 1e9 / calls);
    return MPI_Finalize();
}

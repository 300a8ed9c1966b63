/* Rank 1 is killed while the others wait for it, as by the kernel when memory runs out. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        sleep(1);
        raise(SIGKILL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

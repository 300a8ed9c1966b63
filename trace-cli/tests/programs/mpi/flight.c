/* A ring of ranks, for the flight recorder.
 *
 *     flight STEPS SLOW_STEP [hang]
 *
 * A step takes 10 ms, and rank 0's slow one 700 ms. Only rank 0 has the region `step`. Each message is received two steps
 * after it is sent, so some are under way at every cut. With `hang`, rank 1 then waits for a message that rank 0 never sends,
 * while rank 0 waits in a barrier. */
#include <mpi.h>
#include <rtrace.h>
#include <stdlib.h>
#include <unistd.h>

#define LAG 2

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int steps = atoi(argv[1]);
    int slow_step = atoi(argv[2]);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    static char sent[4096], received[LAG][4096];
    MPI_Request requests[LAG] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int step = 0; step < steps; step++) {
        if (rank == 0) {
            RTRACE_REGION("step");
            usleep(step == slow_step ? 700000 : 10000);
        }
        MPI_Request *request = &requests[step % LAG];
        MPI_Wait(request, MPI_STATUS_IGNORE);
        MPI_Irecv(received[step % LAG], 4096, MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, request);
        /* The size tells the messages apart. */
        MPI_Send(sent, step % 200, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int lag = 0; lag < LAG; lag++) {
        MPI_Wait(&requests[lag], MPI_STATUS_IGNORE);
    }
    if (argc > 3 && rank == 1) {
        MPI_Recv(sent, 1, MPI_CHAR, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}

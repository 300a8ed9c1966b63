/* MPI programs with a planted fault, which the first argument names. Each rank prints the nanoseconds that it
 * spent in the calls that the fault holds up. */
#include <mpi.h>
#include <rtrace.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define TIMED(call) (held -= MPI_Wtime(), call, held += MPI_Wtime())

static int rank, size, data[1 << 20];
static double held;

/* The delay comes first, so the others wait while the late rank is in `work`, as they all were. */
static void step(int is_late) {
    if (is_late) {
        RTRACE_REGION("planted");
        usleep(500000);
    }
    RTRACE_REGION("work");
    usleep(550000);
}

static void round_of(const char *fault) {
    MPI_Request request;
    int flag = 0;
    if (!strcmp(fault, "sender") || !strcmp(fault, "probe") || !strcmp(fault, "poll")) {
        step(rank == 1);
        if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0 && !strcmp(fault, "probe")) TIMED(MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, IGNORE));
        if (rank == 0) MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        if (rank == 0 && strcmp(fault, "poll")) TIMED(MPI_Wait(&request, IGNORE));
        else if (rank == 0) TIMED(({ while (!flag) MPI_Test(&request, &flag, IGNORE); }));
    } else if (!strcmp(fault, "receiver")) {
        step(rank == 1);
        if (rank == 0) TIMED(MPI_Send(data, 1 << 18, MPI_INT, 1, 0, WORLD));
        if (rank == 1) MPI_Recv(data, 1 << 18, MPI_INT, 0, 0, WORLD, IGNORE);
    } else if (!strcmp(fault, "chain")) {
        step(rank == 2);
        if (rank < 2) TIMED(MPI_Recv(data, 1, MPI_INT, rank + 1, 0, WORLD, IGNORE));
        if (rank > 0) MPI_Send(data, 1, MPI_INT, rank - 1, 0, WORLD);
    } else {
        step(!strcmp(fault, "allreduce") && rank == 1);
        if (rank == 1) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD);
        else TIMED(MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD));
    }
}

static void spin_for_ever(void) {
    static volatile int is_ready;
    while (!is_ready) {}
}

/* None of these ends. */
static void hang(const char *fault) {
    RTRACE_REGION("solve");
    for (int turn = 0; turn < 3; turn++) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(fault, "hang-cycle")) {
        if (rank < 3) MPI_Recv(data, 1, MPI_INT, (rank + 1) % 3, 7, WORLD, IGNORE);
        MPI_Barrier(WORLD);
    }
    if (!strcmp(fault, "hang-skip") && rank != 2) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(fault, "hang-fence")) {
        MPI_Win window;
        void *memory;
        MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &memory, &window);
        if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 7, WORLD, IGNORE);
        MPI_Win_fence(0, window);
    }
    if (!strcmp(fault, "hang-file")) {
        MPI_File file;
        MPI_File_open(WORLD, "../out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 7, WORLD, IGNORE);
        MPI_File_write_ordered(file, data, 1, MPI_INT, IGNORE);
    }
    if (!strcmp(fault, "hang-spin")) {
        if (rank == 2) spin_for_ever();
        MPI_Barrier(WORLD);
    }
    if (!strcmp(fault, "hang-other")) {
        if (rank != 2) MPI_Barrier(WORLD);
        MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (!strncmp(argv[1], "hang", 4)) hang(argv[1]);
    else for (int turn = 0; turn < 2; turn++) round_of(argv[1]);
    MPI_Finalize();
    printf("%.0f\n", held * 1e9);
    return 0;
}

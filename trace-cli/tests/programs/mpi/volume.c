/* Each rank moves known amounts through a collective, a window on a reversed communicator, and a shared file. */
#include <mpi.h>

static double values[1000];
static double results[1000];

int main(int count, char **words) {
    MPI_Init(&count, &words);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(values, results, 50, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Win window;
    double *base;
    MPI_Win_allocate(sizeof values, sizeof(double), MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_fence(0, window);
    /* The window's first rank is the world's last. */
    if (rank == 0) MPI_Put(values, 100, MPI_DOUBLE, 0, 0, 100, MPI_DOUBLE, window);
    if (rank == 1) MPI_Get(results, 10, MPI_DOUBLE, 0, 200, 10, MPI_DOUBLE, window);
    if (rank == 2) MPI_Fetch_and_op(values, results, MPI_DOUBLE, 1, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * (MPI_Offset)sizeof values, values, 1000, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}

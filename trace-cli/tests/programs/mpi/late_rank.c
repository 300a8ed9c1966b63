/* Two ranks, of which rank 0 holds up rank 1 in the way that the first argument names. Rank 1 prints the nanoseconds
 * that it spends in the calls which are held up. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define DELAY_US 1000000
#define LARGE (1 << 20)
/* Rank 0 comes late to the calls, and rank 1 times them. */
#define LATE(calls) \
    do { \
        MPI_Barrier(WORLD); \
        if (rank == 0) usleep(DELAY_US); \
        held -= MPI_Wtime(); \
        calls; \
        held += MPI_Wtime(); \
    } while (0)

static int rank, data[LARGE], result[2];
static double held;

static void collectives(const char *way) {
    MPI_Comm made;
    if (!strcmp(way, "scan")) {
        LATE(MPI_Scan(data, result, 1, MPI_INT, MPI_SUM, WORLD));
    } else if (!strcmp(way, "neighbours")) {
        MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &made);
        LATE(MPI_Neighbor_allgather(data, 1, MPI_INT, result, 1, MPI_INT, made));
    } else if (!strcmp(way, "two-groups")) {
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &made);
        LATE(MPI_Allreduce(data, result, 1, MPI_INT, MPI_SUM, made));
    } else if (!strcmp(way, "split")) {
        LATE(MPI_Comm_split(WORLD, 0, rank, &made));
    } else if (!strcmp(way, "file")) {
        MPI_File file;
        LATE(MPI_File_open(WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
        LATE(MPI_File_write_ordered(file, data, 1, MPI_INT, IGNORE));
        MPI_File_close(&file);
    }
}

static void expose_or_put(MPI_Group other, MPI_Win window) {
    if (rank == 0) {
        MPI_Win_start(other, 0, window);
        MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
    } else {
        MPI_Win_post(other, 0, window);
        MPI_Win_wait(window);
    }
}

/* The put and the flush make sure that the lock is held, since a library may take it lazily. */
static void lock(MPI_Win window) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_flush(1, window);
}

static void one_sided(const char *way) {
    MPI_Win window;
    void *memory;
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    if (!strcmp(way, "window-fence")) {
        MPI_Win_fence(0, window);
        LATE(MPI_Win_fence(0, window));
    } else if (!strcmp(way, "window-post")) {
        MPI_Group all, other;
        MPI_Comm_group(WORLD, &all);
        MPI_Group_excl(all, 1, &rank, &other);
        LATE(expose_or_put(other, window));
    } else {
        if (rank == 0) lock(window);
        LATE(if (rank == 1) lock(window); MPI_Win_unlock(1, window));
    }
    MPI_Win_free(&window);
}

static void poll_with_pauses(int asks_status) {
    MPI_Request request;
    int is_done = 0;
    MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request);
    while (!is_done) {
        if (asks_status) MPI_Request_get_status(request, &is_done, IGNORE);
        else MPI_Test(&request, &is_done, IGNORE);
        if (!is_done) usleep(2000);
    }
    MPI_Wait(&request, IGNORE);
}

static void messages(const char *way) {
    if (!strncmp(way, "poll", 4)) {
        LATE(if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD); else poll_with_pauses(!strcmp(way, "poll-status")));
    } else if (!strcmp(way, "no-progress")) {
        /* Rank 0 has posted its receive in time, and then stays outside MPI. */
        MPI_Request request;
        if (rank == 0) MPI_Irecv(data, LARGE, MPI_INT, 1, 0, WORLD, &request);
        LATE(if (rank == 0) MPI_Wait(&request, IGNORE); else (usleep(20000), MPI_Ssend(data, LARGE, MPI_INT, 0, 0, WORLD)));
    } else if (!strcmp(way, "held-root")) {
        /* The first broadcast need not wait for rank 0, and the second must. */
        LATE(MPI_Bcast(data, 1, MPI_INT, 1, WORLD); MPI_Bcast(data, LARGE, MPI_INT, 1, WORLD));
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (!strncmp(argv[1], "window", 6)) one_sided(argv[1]);
    collectives(argv[1]);
    messages(argv[1]);
    MPI_Finalize();
    if (rank == 1) printf("%.0f\n", held * 1e9);
    return 0;
}

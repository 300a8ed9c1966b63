/* Goes on with MPI once the system gives no more memory. MPI has all that it needs by then, and a
 * tracer that remembered each request or counted each tag would not. */
#include <mpi.h>
#include <stdio.h>
#include <sys/resource.h>

#define SELF MPI_COMM_SELF
#define REQUESTS 100000
#define TAGS 400000

__attribute__((weak)) int rtrace_pause(void);

static MPI_Request requests[REQUESTS];

int main(int argc, char **argv) {
    struct rlimit limit;
    long sum = 0;
    MPI_Init(&argc, &argv);
    /* Direct PMPI_ calls are not recorded. These fill MPI's own pool of requests. */
    for (int i = 0; i < REQUESTS; i++) PMPI_Recv_init(NULL, 0, MPI_INT, 0, 0, SELF, &requests[i]);
    for (int i = 0; i < REQUESTS; i++) PMPI_Request_free(&requests[i]);

    getrlimit(RLIMIT_AS, &limit);
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, limit.rlim_max});
    for (int i = 0; i < REQUESTS; i++) MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, SELF, &requests[i]);
    for (int i = 0; i < REQUESTS; i++) MPI_Request_free(&requests[i]);
    rtrace_pause();
    for (int tag = 0; tag < TAGS; tag++) {
        int got = 0;
        MPI_Sendrecv(&tag, 1, MPI_INT, 0, tag, &got, 1, MPI_INT, 0, tag, SELF, MPI_STATUS_IGNORE);
        sum += got;
    }
    setrlimit(RLIMIT_AS, &limit);
    printf("%ld\n", sum);
    return MPI_Finalize();
}

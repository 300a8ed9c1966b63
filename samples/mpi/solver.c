/* The sample solver over MPI: Poisson's equation on the unit square, by conjugate gradients with a
 * multigrid V-cycle for a preconditioner. Each rank has a band of rows, and swaps halos with the two
 * beside it. Coarse grids are gathered, and every rank solves them alike.
 *
 *   mpicc -O2 -g solver.c -o solver $(rtrace flags) -lm
 *   mpiexec -n 4 rtrace record -o run -- ./solver [CELLS]
 */
#include <math.h>
#include <mpi.h>
#include <rtrace.h>
#include <stdio.h>
#include <stdlib.h>

#define PI 3.14159265358979323846
/* A grid is shared out only while that leaves each rank this many rows. */
#define FEWEST_ROWS 4

/* Jacobi weights at the Chebyshev points of the modes that the next level cannot represent. */
static const double WEIGHTS[2] = {0.5617, 1.3895};
static int rank, ranks;

/* One grid of the hierarchy. Its arrays hold the rows from `first - 1` to `end`: this rank's, and halos. */
struct level {
    int depth, cells, first, end, shared;
    /* For each rank and one more, the first row that it works out. */
    int *starts;
    double *load, *correction, *scratch;
    struct level *coarser;
};

#define AT(level, grid, y, x) (grid)[(size_t)((y) - (level)->first + 1) * (size_t)((level)->cells + 1) + (size_t)(x)]
#define EACH_NODE(level) \
    for (int y = (level)->first; y < (level)->end; y++) \
        for (int x = 1; x < (level)->cells; x++)

static void *zeros(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) MPI_Abort(MPI_COMM_WORLD, 1);
    return memory;
}

static double *new_grid(const struct level *level) {
    return zeros((size_t)(level->end - level->first + 2) * (size_t)(level->cells + 1), sizeof(double));
}

/* A coarse row belongs to the rank that has the fine row on top of it. */
static struct level *new_level(int cells, const struct level *finer) {
    struct level *level = zeros(1, sizeof *level);
    level->depth = finer ? finer->depth + 1 : 0;
    level->cells = cells;
    level->shared = !finer || (cells >= 64 && cells / ranks >= FEWEST_ROWS);
    level->starts = zeros((size_t)ranks + 1, sizeof(int));
    for (int other = 0; other <= ranks; other++)
        level->starts[other] = finer ? (finer->starts[other] + 1) / 2 : 1 + (int)((long)(cells - 1) * other / ranks);
    level->first = level->shared ? level->starts[rank] : 1;
    level->end = level->shared ? level->starts[rank + 1] : cells;
    level->load = new_grid(level);
    level->correction = new_grid(level);
    level->scratch = new_grid(level);
    level->coarser = cells >= 8 && cells % 2 == 0 ? new_level(cells / 2, level) : NULL;
    return level;
}

static void exchange_halos(const struct level *level, double *grid) {
    if (!level->shared) return;
    RTRACE_REGION("halo exchange");
    int width = level->cells + 1, up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int down = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(&AT(level, grid, level->first - 1, 0), width, MPI_DOUBLE, up, level->depth, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&AT(level, grid, level->end, 0), width, MPI_DOUBLE, down, level->depth, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&AT(level, grid, level->first, 0), width, MPI_DOUBLE, up, level->depth, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&AT(level, grid, level->end - 1, 0), width, MPI_DOUBLE, down, level->depth, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

/* The five-point operator, times the square of the spacing. */
static double stencil(const struct level *level, const double *grid, int y, int x) {
    return 4 * AT(level, grid, y, x) - AT(level, grid, y, x - 1) - AT(level, grid, y, x + 1) -
           AT(level, grid, y - 1, x) - AT(level, grid, y + 1, x);
}

static void smooth(struct level *level) {
    for (int sweep = 0; sweep < 2; sweep++) {
        double *old = level->correction, *new = level->scratch;
        exchange_halos(level, old);
        RTRACE_REGION("smooth");
        EACH_NODE(level) {
            double residual = AT(level, level->load, y, x) - stencil(level, old, y, x);
            AT(level, new, y, x) = AT(level, old, y, x) + WEIGHTS[sweep] / 4 * residual;
        }
        level->correction = new;
        level->scratch = old;
    }
}

/* Full weighting of the residual, times four because each level's equations have their own spacing. */
static void restrict_residual(struct level *fine, struct level *coarse) {
    double *residual = fine->scratch;
    exchange_halos(fine, fine->correction);
    RTRACE_REGION_START("residual");
    EACH_NODE(fine) AT(fine, residual, y, x) = AT(fine, fine->load, y, x) - stencil(fine, fine->correction, y, x);
    RTRACE_REGION_END("residual");
    exchange_halos(fine, residual);

    RTRACE_REGION("restrict");
    for (int y = (fine->first + 1) / 2; y < (fine->end + 1) / 2; y++)
        for (int x = 1; x < coarse->cells; x++) {
            double sum = 0;
            for (int up = -1; up <= 1; up++)
                for (int left = -1; left <= 1; left++)
                    sum += (up ? 0.5 : 1) * (left ? 0.5 : 1) * AT(fine, residual, 2 * y + up, 2 * x + left);
            AT(coarse, coarse->load, y, x) = sum;
        }
    if (fine->shared && !coarse->shared) {
        int counts[ranks], offsets[ranks];
        for (int other = 0; other < ranks; other++) {
            offsets[other] = coarse->starts[other] * (coarse->cells + 1);
            counts[other] = coarse->starts[other + 1] * (coarse->cells + 1) - offsets[other];
        }
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, coarse->load, counts, offsets, MPI_DOUBLE, MPI_COMM_WORLD);
    }
}

static void prolong(const struct level *coarse, struct level *fine) {
    const double *from = coarse->correction;
    exchange_halos(coarse, coarse->correction);
    RTRACE_REGION("prolong");
    EACH_NODE(fine) {
        double left = AT(coarse, from, y / 2, x / 2) + AT(coarse, from, (y + 1) / 2, x / 2);
        double right = AT(coarse, from, y / 2, (x + 1) / 2) + AT(coarse, from, (y + 1) / 2, (x + 1) / 2);
        AT(fine, fine->correction, y, x) += 0.25 * (left + right);
    }
}

/* An approximate solution for `level->load`, from a guess of zero. */
static void cycle(struct level *level) {
    RTRACE_REGION_N("level", level->depth);
    EACH_NODE(level) AT(level, level->correction, y, x) = 0;
    smooth(level);
    if (level->coarser) {
        restrict_residual(level, level->coarser);
        cycle(level->coarser);
        prolong(level->coarser, level);
    }
    for (int round = 0; round < (level->coarser ? 1 : 16); round++) smooth(level);
}

static double dot(const struct level *level, const double *a, const double *b) {
    RTRACE_REGION("dot");
    double sum = 0;
    EACH_NODE(level) sum += AT(level, a, y, x) * AT(level, b, y, x);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* target = keep * target + add * other */
static void combine(const struct level *level, double *target, double keep, const double *other, double add) {
    RTRACE_REGION("axpy");
    EACH_NODE(level) AT(level, target, y, x) = keep * AT(level, target, y, x) + add * AT(level, other, y, x);
}

/* Returns the number of iterations, or 0 if there were too many. `top->load` becomes the residual. */
static int conjugate_gradients(struct level *top, double *answer) {
    double *direction = new_grid(top), *product = new_grid(top), *residual = top->load;
    double first = dot(top, residual, residual), last_rho = INFINITY;
    for (int iteration = 1; iteration <= 50; iteration++) {
        RTRACE_REGION("CG iteration");
        cycle(top);
        double rho = dot(top, residual, top->correction);
        combine(top, direction, rho / last_rho, top->correction, 1);
        last_rho = rho;
        exchange_halos(top, direction);
        RTRACE_REGION_START("matvec");
        EACH_NODE(top) AT(top, product, y, x) = stencil(top, direction, y, x);
        RTRACE_REGION_END("matvec");
        double step = rho / dot(top, product, direction);
        combine(top, answer, 1, direction, step);
        combine(top, residual, 1, product, -step);
        if (dot(top, residual, residual) <= 1e-20 * first) return iteration;
    }
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int cells = argc > 1 ? atoi(argv[1]) : 1536;
    if (cells < FEWEST_ROWS * ranks || cells > 16384) {
        if (rank == 0) fprintf(stderr, "usage: solver [CELLS], with at least %d cells a rank\n", FEWEST_ROWS);
        MPI_Finalize();
        return 1;
    }

    /* The solution is sin(pi x) sin(2 pi y), so the answer can be checked. */
    RTRACE_REGION_START("setup");
    struct level *top = new_level(cells, NULL);
    double *exact = new_grid(top), *answer = new_grid(top), spacing = 1.0 / cells;
    EACH_NODE(top) {
        AT(top, exact, y, x) = sin(PI * x * spacing) * sin(2 * PI * y * spacing);
        AT(top, top->load, y, x) = 5 * PI * PI * spacing * spacing * AT(top, exact, y, x);
    }
    RTRACE_REGION_END("setup");
    int iterations = conjugate_gradients(top, answer);

    /* The stencil errs by a twelfth of the fourth derivatives, 17 pi^4, and the operator divides by 5 pi^2. */
    double error = 0, bound = 1.05 * 17 * PI * PI / 60 * spacing * spacing;
    EACH_NODE(top) error = fmax(error, fabs(AT(top, answer, y, x) - AT(top, exact, y, x)));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("solved for %d unknowns on %d ranks in %d iterations: error %.3e (bound %.3e)\n",
               (cells - 1) * (cells - 1), ranks, iterations, error, bound);
    MPI_Finalize();
    return iterations == 0 || error > bound;
}

/* OpenMP teams of several shapes, of which the first argument names one. The next two give the number of
 * teams, and of threads in each. A plain region of three threads ends each shape.
 *
 * It prints how many threads ran the inner regions, and for how many nanoseconds threads were idle in
 * barriers before the last of their own team came. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST 8

static int bodies, sizes[MOST];
static double arrivals[MOST][MOST], ends[MOST];

/* The last thread of each team is late, and by more in each next team. */
static void body(int team) {
    int thread = omp_get_thread_num();
    __sync_fetch_and_add(&bodies, 1);
    if (thread == 0) sizes[team] = omp_get_num_threads();
    if (thread == omp_get_num_threads() - 1) usleep(200000 + 300000 * team);
    arrivals[team][thread] = omp_get_wtime();
}

static void inner(int team, int threads, int is_parallel) {
#pragma omp parallel num_threads(threads) if (is_parallel)
    body(team);
    ends[team] = omp_get_wtime();
}

static void league(int teams, int threads, int is_parallel) {
#pragma omp teams num_teams(teams) thread_limit(threads)
    inner(omp_get_team_num(), threads, is_parallel);
}

static void nest(int teams, int threads, int is_parallel) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(teams)
    inner(omp_get_thread_num(), threads, is_parallel);
}

static void offload(void) {
    int done = 0;
#pragma omp target nowait map(tofrom : done)
    done = 1;
#pragma omp taskwait
    if (!done) abort();
}

static void last(void) {
#pragma omp parallel num_threads(3)
    usleep(1000);
}

static double idle_seconds(const double *times, int threads) {
    double latest = 0, idle = 0;
    for (int i = 0; i < threads; i++)
        if (times[i] > latest) latest = times[i];
    for (int i = 0; i < threads; i++) idle += latest - times[i];
    return idle;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int teams = atoi(argv[2]), threads = atoi(argv[3]), is_parallel = !strstr(argv[1], "serial");
    if (strstr(argv[1], "league")) league(teams, threads, is_parallel);
    if (strstr(argv[1], "nest")) nest(teams, threads, is_parallel);
    if (strstr(argv[1], "offload")) offload();
    last();
    double idle = idle_seconds(ends, teams);
    for (int team = 0; team < teams; team++) idle += idle_seconds(arrivals[team], sizes[team]);
    printf("%d %.0f\n", bodies, idle * 1e9);
    return 0;
}

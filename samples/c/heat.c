/* Heat spreads along a rod whose ends are cold. A sine wave decays at a known rate, which checks it.
 *
 *   cc heat.c -lm $(rtrace flags) */
#include <math.h>
#include <rtrace.h>
#include <stdio.h>

enum { CELLS = 256, STEPS = 1000, REPORTS = 10 };

static const double PI = 3.14159265358979323846, RATE = 0.25;

static void diffuse(const double *now, double *next) {
    RTRACE_FUNCTION();
    for (int i = 1; i < CELLS; i++) next[i] = now[i] + RATE * (now[i - 1] - 2 * now[i] + now[i + 1]);
}

int main(void) {
    static double rod[2][CELLS + 1];
    RTRACE_REGION("heat");
    RTRACE_SECTION("set up", for (int i = 1; i < CELLS; i++) rod[0][i] = sin(PI * i / CELLS));

    rtrace_timer_start(RTRACE_WALL, 0);
    for (int step = 0; step < STEPS; step++) {
        RTRACE_REGION("step");
        diffuse(rod[step % 2], rod[1 - step % 2]);
        if (step % (STEPS / REPORTS) == 0) {
            RTRACE_REGION("report");
            rtrace_attribute_int("step", step);
            RTRACE_COUNTER("peak", rod[1 - step % 2][CELLS / 2]);
        }
    }
    rtrace_timer_stop(RTRACE_WALL, 0);

    double peak = rod[STEPS % 2][CELLS / 2], exact = pow(1 - 4 * RATE * pow(sin(PI / 2 / CELLS), 2), STEPS);
    printf("peak %.9f, exactly %.9f\n", peak, exact);
    printf("all steps took %g s, and the last %g s\n", rtrace_timer_elapsed(RTRACE_WALL, 0), RTRACE_LAST_TIME("step"));
    return fabs(peak - exact) > 1e-9;
}

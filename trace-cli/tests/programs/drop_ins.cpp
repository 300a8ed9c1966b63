// Code as it is written for LAMA, Axom and TAU. It prints what it was told.
#include <unistd.h>

#include <cstdio>
#include <rtrace/axom.hpp>
#include <rtrace/lama.hpp>
#include <rtrace/tulip.h>
#include <string>
#include <utility>

static void cycle(int level) {
    LAMA_REGION_N("AMG.cycle", level)
    if (level < 1) cycle(level + 1);
}

static double lama(const std::string &name) {
    LAMA_REGION(name.c_str());
#ifdef LAMA_TRACE_ON
    LAMA_REGION_START("CG.step")
    LAMA_REGION_END("CG.step")
#else
    if (!name.empty())
        LAMA_REGION_START("CG.step");
    else
        cycle(0);
    LAMA_REGION_END("CG.step");
#endif
    {
        LAMA_TRACE_SCOPE(false)
        LAMA_REGION("unseen")
    }
    cycle(0);
    return LAMA_TIMETRACER("AMG.cycle_0");
}

static int axom() {
    AXOM_PERF_MARK_FUNCTION("kernel");
    int sum = 0;
    AXOM_PERF_MARK_SECTION("outer", std::pair<int, int> both(1, 2); sum += both.first;
                           AXOM_PERF_MARK_SECTION("inner", sum += both.second;););
    return sum;
}

int main() {
    tulip_InitClocks();
    unsigned long first = pcxxT_GetClock();
    double wall = tulip_WallClock(), user = tulip_UserClock();
    std::printf("%d %d\n", lama("CG") > 0, axom());
    int done = tulip_WallTimerClear(1) + tulip_UserTimerClear(1) + tulip_WallTimerStart(1) + tulip_UserTimerStart(1);
    usleep(100000);
    done += tulip_WallTimerStop(1) + tulip_UserTimerStop(1);
    tulip_InitClocks();
    std::printf("%d %d %d\n", done, tulip_WallTimerStart(64), tulip_UserTimerElapsed(-1) < 0);
    std::printf("%d %d\n", tulip_WallTimerElapsed(1) >= 0.1, tulip_UserTimerElapsed(1) < 0.05);
    std::printf("%d %d\n", tulip_WallClock() - wall >= 0.1, tulip_UserClock() - user < 0.05);
    std::printf("%d %d\n", first < 1500000, pcxxT_GetClock() - first >= 100000);
    return 0;
}

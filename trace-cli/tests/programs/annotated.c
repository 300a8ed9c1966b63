/* Every macro of rtrace.h, in what C99 and C++11 have in common. It prints what it was told. */
#include <rtrace.h>
#include <stdio.h>
#include <string.h>

/* Once this is inlined, one site has a different literal in each caller. */
static inline void named(const char *name) { RTRACE_REGION(name); }

static int returns_early(int early) {
    RTRACE_FUNCTION();
    RTRACE_REGION("first"); RTRACE_REGION("second");
    if (early) return 1;
    RTRACE_REGION("third");
    return 0;
}

int main(void) {
    static char buffer[8];
    int sum = 0, evaluated = 0;
    sum += returns_early(0) + returns_early(1);
    named("left");
    named("right");
    for (int i = 0; i < 2; i++) {
        strcpy(buffer, i ? "odd" : "even");
        RTRACE_REGION(buffer);
        RTRACE_REGION(i ? "yes" : "no");
        RTRACE_REGION_N("level", i - 1);
        RTRACE_REGION_N("big", 1LL << 40);
    }
    for (int i = 0; i < 5; i++)
        RTRACE_SECTION("outer", int a = 1, b = 2; if (i == 1) continue; if (i == 2) break; RTRACE_SECTION("inner", sum += a + b));
    if (sum)
        RTRACE_REGION_START((evaluated++, "by hand"));
    else
        RTRACE_MARK("never");
    rtrace_attribute_int("count", -7);
    rtrace_attribute_double("share", 0.5);
    rtrace_attribute_text("solver", "cg");
    RTRACE_MARK("here");
    RTRACE_COUNTER("sum", sum);
    RTRACE_REGION_END("by hand");
    printf("%d %d %d %d\n", sum, evaluated, RTRACE_LAST_TIME("by hand") > 0, RTRACE_LAST_TIME("unknown") > 0);
    printf("%d %d %d [%s]\n", rtrace_is_recording(), rtrace_mode(), rtrace_timer_start(RTRACE_CPU, 64), rtrace_prefix());
    return 0;
}

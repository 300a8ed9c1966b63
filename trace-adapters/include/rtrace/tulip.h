/* TAU's timer and clock functions, on rtrace's. Include this in place of TulipTimers.h.
 *
 * Clear, Start and Stop return 1, or 0 for an index outside 0 to 63. Elapsed returns seconds, or -1. */
#ifndef RTRACE_TULIP_H
#define RTRACE_TULIP_H

#include "../rtrace.h"

RTRACE_INLINE_ int tulip_WallTimerClear(int timer) { return rtrace_timer_clear(RTRACE_WALL, timer) == 0; }
RTRACE_INLINE_ int tulip_WallTimerStart(int timer) { return rtrace_timer_start(RTRACE_WALL, timer) == 0; }
RTRACE_INLINE_ int tulip_WallTimerStop(int timer) { return rtrace_timer_stop(RTRACE_WALL, timer) == 0; }
RTRACE_INLINE_ double tulip_WallTimerElapsed(int timer) { return rtrace_timer_elapsed(RTRACE_WALL, timer); }

RTRACE_INLINE_ int tulip_UserTimerClear(int timer) { return rtrace_timer_clear(RTRACE_CPU, timer) == 0; }
RTRACE_INLINE_ int tulip_UserTimerStart(int timer) { return rtrace_timer_start(RTRACE_CPU, timer) == 0; }
RTRACE_INLINE_ int tulip_UserTimerStop(int timer) { return rtrace_timer_stop(RTRACE_CPU, timer) == 0; }
RTRACE_INLINE_ double tulip_UserTimerElapsed(int timer) { return rtrace_timer_elapsed(RTRACE_CPU, timer); }

RTRACE_INLINE_ void tulip_InitClocks(void) { rtrace_wall_time(); }
RTRACE_INLINE_ double tulip_WallClock(void) { return rtrace_wall_time(); }
RTRACE_INLINE_ double tulip_UserClock(void) { return rtrace_cpu_time(); }

/* Microseconds from the whole second in which the clocks were initialised. */
RTRACE_INLINE_ unsigned long pcxxT_GetClock(void) { return RTRACE_CAST_(unsigned long, rtrace_wall_time() * 1e6); }

#endif

// For -finstrument-functions: leaves calls by an exception, or by longjmp, and goes on calling.
#include <rtrace.h>
#include <setjmp.h>

#ifdef JUMP
static jmp_buf target;
#define TRY if (!setjmp(target))
#define CATCH else
#define THROW longjmp(target, 1)
#else
#define TRY try
#define CATCH catch (int)
#define THROW throw 1
#endif

static volatile int sink;

#ifdef INLINE
#define CALLED static inline __attribute__((always_inline))
#else
#define CALLED static __attribute__((noinline))
#endif

static __attribute__((noinline)) void thrower() {
    if (!sink) THROW;
}

CALLED void middle() { thrower(); }

// Its frame is larger than those that it replaces, so the stack pointer alone would take it for their child.
static __attribute__((noinline)) void roomy() {
    volatile char room[4096];
    room[sink] = 0;
    sink = room[sink];
}

static __attribute__((noinline)) void catcher() {
    for (volatile int round = 0; round < 40000; round = round + 1) {
        TRY { middle(); }
        CATCH {}
    }
    roomy();
}

// Without optimisation, this call returns to the first byte of the next function.
static __attribute__((noinline, noreturn)) void give_up() { THROW; }
static __attribute__((noinline, noreturn)) void last_call() { give_up(); }
static __attribute__((noinline, noreturn)) void next_function() { last_call(); }

static __attribute__((noinline)) void annotated() {
    TRY { next_function(); }
    CATCH {}
    RTRACE_REGION("after");
    roomy();
}

int main() {
    annotated();
    catcher();
    roomy();
    return 0;
}

/* jumps DEPTH HOW: a timer's handler jumps out of an event, again and again. After each jump the program enters "later"
 * from DEPTH bytes further down its stack, where the dead handler's frame may still lie untouched.
 * HOW is "plain", "unmasked" for a handler that blocks nothing, or "alternate" for one on another stack. */
#include "common.h"
#include <alloca.h>
#include <setjmp.h>
#include <sys/time.h>

#define ROUNDS 200

static sigjmp_buf target;

static void jump(int number) { siglongjmp(target, number); }

static __attribute__((noinline)) void enter_from_depth(int depth) {
    char *volatile skipped = alloca((size_t)depth + 1);
    (void)skipped;
    RTRACE_SECTION("later", );
}

int main(int argc, char **argv) {
    char alternate[1 << 16];
    CHECK(argc == 3 && !sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    int flags = !strcmp(argv[2], "unmasked") ? SA_NODEFER : !strcmp(argv[2], "alternate") ? SA_ONSTACK : 0;
    CHECK(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump, .sa_flags = flags}, NULL));
    for (volatile int round = 0; round < ROUNDS; round++) {
        if (sigsetjmp(target, 1)) {
            enter_from_depth(atoi(argv[1]));
            continue;
        }
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + round}, NULL);
        for (;;) RTRACE_MARK("spin");
    }
    return 0;
}

/* For each instruction of a process's first events, forks a child that jumps out of a signal handler just there, and
 * then enters "later" ten times. Prints the number of children. The trap flag raises a signal after each instruction. */
#include "common.h"
#include <setjmp.h>
#include <sys/syscall.h>

static sigjmp_buf target;
static volatile long steps_left;
static volatile int is_stepping;

static void set_trap_flag(int on) {
    if (on) __asm__ volatile("sub $128, %%rsp; pushf; orq $256, (%%rsp); popf; add $128, %%rsp" ::: "cc", "memory");
    else __asm__ volatile("sub $128, %%rsp; pushf; andq $-257, (%%rsp); popf; add $128, %%rsp" ::: "cc", "memory");
}

/* A trap that is blocked is fatal, so the stepping rests while signals are blocked. No handler can run then anyway. */
int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    if (is_stepping) set_trap_flag(0);
    syscall(SYS_rt_sigprocmask, how, set, old, 8);
    if (is_stepping && !(set && sigismember(set, SIGTRAP))) set_trap_flag(1);
    return 0;
}

static void on_step(int number) {
    if (steps_left-- > 0) return;
    is_stepping = 0;
    siglongjmp(target, number);
}

/* Returns whether it jumped. */
static int record_and_jump(long steps) {
    volatile int jumped = sigsetjmp(target, 1);
    if (!jumped) {
        steps_left = steps;
        is_stepping = 1;
        set_trap_flag(1);
        for (int i = 0; i < 2; i++) RTRACE_MARK("spin");
        set_trap_flag(0);
        is_stepping = 0;
    }
    for (int i = 0; i < 10; i++) RTRACE_SECTION("later", );
    return jumped != 0;
}

int main(void) {
    signal(SIGTRAP, on_step);
    for (long steps = 0;; steps++) {
        int status;
        if (!fork()) exit(record_and_jump(steps));
        CHECK(wait(&status) > 0 && WIFEXITED(status));
        if (WEXITSTATUS(status) == 0) return printf("%ld\n", steps + 1) < 0;
    }
}

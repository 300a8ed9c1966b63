/* ending HOW: records "work" 1,000 times, enters "last", and ends in the named way. */
#include "common.h"
#include <sys/resource.h>
#include <sys/syscall.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    record("work", 600);
    rtrace_flush();
    record("work", 400);
    rtrace_enter("last");
    if (!strcmp(argv[1], "exit")) exit(42);
    if (!strcmp(argv[1], "_exit")) _exit(7);
    if (!strcmp(argv[1], "_Exit")) _Exit(8);
    if (!strcmp(argv[1], "quick_exit")) quick_exit(9);
    if (!strcmp(argv[1], "exit_group")) syscall(SYS_exit_group, 256 + 10);
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "term")) raise(SIGTERM);
    if (!strcmp(argv[1], "kill")) raise(SIGKILL);
    if (!strcmp(argv[1], "exec")) execl("/bin/sh", "sh", "-c", "exit 5", (char *)NULL);
    CHECK(!"a known ending");
}

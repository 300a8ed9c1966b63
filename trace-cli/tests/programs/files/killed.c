/* Children write more than has spans, and then die where they wait or by their own hand. */
#include "common.h"

static void write_many(const char *path) {
    int file = create(path);
    for (int turn = 0; turn < 1000; turn++) put(file, 10);
}

int main(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    const char *ways[] = {"reading", "sleeping", "aborting"};
    pid_t children[3];
    for (int way = 0; way < 3; way++) {
        children[way] = fork();
        if (children[way] != 0) continue;
        write_many(ways[way]);
        if (way == 0) CHECK(read(ends[0], data, 1) == 1);
        if (way == 1) sleep(1000);
        abort();
    }
    for (int way = 0; way < 3; way++) {
        struct stat status;
        while (stat(ways[way], &status) != 0 || status.st_size < 10000) usleep(1000);
    }
    usleep(500000);
    for (int way = 0; way < 3; way++) CHECK(kill(children[way], SIGKILL) == 0 && waitpid(children[way], NULL, 0) > 0);
    return 0;
}

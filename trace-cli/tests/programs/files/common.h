/* What the programs that use files share. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                             \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, strerror(errno)); \
            exit(99);                                                                \
        }                                                                            \
    } while (0)

static char data[1 << 20];

static inline int create(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file >= 0);
    return file;
}

static inline void put(int file, size_t bytes) { CHECK(write(file, data, bytes) == (ssize_t)bytes); }

static inline void await(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

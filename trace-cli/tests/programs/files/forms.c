/* Uses each form of reading and writing on a file of its own. The tests know the sizes. */
#include "common.h"
#include <sys/sendfile.h>

static void plain_and_positioned(void) {
    int file = create("plain");
    for (int turn = 0; turn < 10; turn++) put(file, 1000);
    CHECK(lseek(file, 0, SEEK_SET) == 0);
    /* A size that the compiler does not know makes this the fortified form. */
    volatile size_t size = 4000;
    char buffer[4000];
    while (read(file, buffer, size) > 0) continue;
    CHECK(fsync(file) == 0 && close(file) == 0);

    file = create("backwards");
    for (int block = 7; block >= 0; block--) CHECK(pwrite(file, data, 4096, block * 4096) == 4096);
    CHECK(pread(file, buffer, size, 100) == 4000);
    CHECK(close(file) == 0);
}

static void vectored(void) {
    struct iovec parts[2] = {{data, 30}, {data, 70}};
    int file = create("vectored");
    CHECK(writev(file, parts, 2) == 100 && pwritev(file, parts, 2, 100) == 100 && pwritev2(file, parts, 2, 200, 0) == 100);
    CHECK(readv(file, parts, 2) == 100 && preadv(file, parts, 2, 0) == 100);
    CHECK(close(file) == 0);
}

static void streams(void) {
    FILE *stream = fopen("stdio", "w+");
    CHECK(stream);
    for (int line = 0; line < 5000; line++) fprintf(stream, "%9d\n", line);
    CHECK(fwrite(data, 1, 50000, stream) == 50000);
    rewind(stream);
    while (fgetc(stream) != EOF) continue;
    CHECK(fclose(stream) == 0);

    /* Only the exit flushes this one. */
    stream = fopen("unclosed", "w");
    CHECK(stream && fputs("twelve bytes", stream) >= 0);
}

static void descriptors(void) {
    int first = create("duplicated");
    int second = dup(first);
    int third = fcntl(first, F_DUPFD, 100);
    CHECK(close(first) == 0);
    put(second, 1);
    put(third, 20);

    /* The numbers now stand for other things. */
    CHECK(create("reused") == first);
    put(first, 300);
    CHECK(dup2(first, second) == second);
    put(second, 4000);
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], third) == third);
    put(third, 50);

    int inherited = create("inherited");
    put(inherited, 5);
    pid_t child = fork();
    if (child == 0) {
        put(inherited, 60);
        _exit(0);
    }
    await(child);
    child = fork();
    if (child == 0) {
        CHECK(dup2(inherited, STDOUT_FILENO) == STDOUT_FILENO);
        execlp("head", "head", "-c", "700", "/dev/zero", (char *)NULL);
        _exit(1);
    }
    await(child);
}

static void copies(void) {
    int source = open("plain", O_RDONLY);
    int target = create("copy");
    CHECK(sendfile(target, source, NULL, 1234) == 1234);
}

static void *flood(void *path) {
    int file = create(path);
    for (int turn = 0; turn < 50000; turn++) put(file, 8);
    return NULL;
}

int main(void) {
    memset(data, 'Q', sizeof data);
    plain_and_positioned();
    vectored();
    streams();
    descriptors();
    copies();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, flood, "flood of a thread") == 0);
    flood("flood");
    CHECK(pthread_join(thread, NULL) == 0);
    return 0;
}

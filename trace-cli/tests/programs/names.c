/* names FILE: records one call of each name in FILE, where each ends in a zero byte. */
#include "common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    FILE *file = fopen(argv[1], "r");
    CHECK(file);
    char *name = NULL;
    for (size_t room = 0; getdelim(&name, &room, 0, file) > 0;) record(name, 1);
    return 0;
}

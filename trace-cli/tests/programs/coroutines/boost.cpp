// Boost.Context's fibers, one after another on the same memory. Prints the nanoseconds that `produce` has napped.
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <ctime>
#include <unistd.h>

using boost::context::fiber;

static long napped;

__attribute__((no_instrument_function)) static void nap() {
    timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    usleep(1000);
    clock_gettime(CLOCK_MONOTONIC, &end);
    napped += (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec;
}

__attribute__((noinline)) void produce(fiber &consumer) {
    nap();
    consumer = std::move(consumer).resume();
    nap();
}

static fiber generate(fiber &&consumer) {
    for (int i = 0; i < 3; i++) produce(consumer);
    return std::move(consumer);
}

int main() {
    for (int round = 0; round < 5; round++) {
        fiber first(generate), second(generate);
        while (first) {
            first = std::move(first).resume();
            second = std::move(second).resume();
        }
    }
    std::printf("%ld\n", napped);
}

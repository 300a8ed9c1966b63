// Inlined C++ functions, of which GCC gives only some a linkage name. Each label marks an instruction in one.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#define PLANT(label) __asm__ volatile(".globl " #label "\n" #label ": nop")
#define INLINED inline __attribute__((always_inline))

namespace grid {
template <class Value> struct Box {
    INLINED Value twice(Value value) const {
        PLANT(in_template);
        return value + value;
    }
};

namespace {
struct Local {
    INLINED int step(int value) {
        PLANT(in_anonymous);
        return value + 1;
    }
};
}

// This one is both inlined and, since its address is taken, emitted.
static INLINED int both_ways(int value) {
    __asm__ volatile("nop");
    return value * 7;
}
int (*volatile pointer)(int) = both_ways;

__attribute__((noinline)) int relax(int value, double weight) {
    auto weigh = [&](int other) __attribute__((always_inline)) {
        PLANT(in_lambda);
        return int(other * weight);
    };
    return both_ways(weigh(Local().step(Box<int>().twice(value))));
}
}

int main(int count, char **arguments) {
    std::vector<std::string> words(arguments, arguments + count);
    std::sort(words.begin(), words.end());
    std::map<std::string, int> counts;
    for (auto &word : words) {
        counts[word] += grid::relax(count, 0.5);
    }
    return counts.empty();
}

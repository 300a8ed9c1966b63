// The same as part.c in C++, with a class whose constructor and destructor have several symbols each.
struct Common {
    virtual ~Common() {}
};

namespace {
struct Helper : Common {
    ~Helper() override {}
};
} // namespace

static __attribute__((noinline)) int prepare(int value) { return value + 1; }

extern "C" int ENTRY(int calls) {
    int sum = 0;
    for (int i = 0; i < calls; i++) sum = prepare(sum);
    Common *helper = new Helper;
    delete helper;
    return sum;
}

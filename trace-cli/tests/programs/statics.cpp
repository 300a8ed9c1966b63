// Records from the constructors and destructors of static and thread-local objects.
#include <rtrace.h>
#include <thread>

struct Noted {
    const char *name;
    explicit Noted(const char *given) : name(given) { RTRACE_REGION("constructed"); }
    ~Noted() { RTRACE_REGION(name); }
};

static Noted global("global");

static void work() {
    static Noted local("local");
    thread_local Noted own("thread-local");
}

int main() {
    std::thread(work).join();
    work();
}

// Romberg integration of two functions, each on a thread. One has a pole, and throws.
//
//   c++ romberg.cpp -pthread $(rtrace flags)
#include <rtrace.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <string>
#include <vector>

struct Romberg {
    double (*f)(double);

    // The sum of f at the midpoints of so many equal parts of 0 to 1.
    double midpoints(int parts) const {
        RTRACE_FUNCTION();
        double sum = 0;
        for (int i = 0; i < parts; i++) sum += f((i + 0.5) / parts);
        if (!std::isfinite(sum)) throw std::domain_error("the function has a pole");
        return sum;
    }

    double integrate(const std::string &name, int levels) const {
        rtrace_thread_name(name.c_str());
        RTRACE_REGION("integrate " + name);
        std::vector<double> row{(f(0) + f(1)) / 2};
        for (int level = 0; level < levels; level++) {
            RTRACE_REGION_N("level", level);
            std::vector<double> next{row[0] / 2 + midpoints(1 << level) / (2 << level)};
            RTRACE_SECTION("extrapolate", {
                double power = 4, last = next[0];
                for (double coarse : row) {
                    last += (last - coarse) / (power - 1);
                    next.push_back(last);
                    power *= 4;
                }
            });
            row = next;
        }
        return row.back();
    }
};

int main() {
    RTRACE_FUNCTION();
    const Romberg arctan{[](double x) { return 4 / (1 + x * x); }}, pole{[](double x) { return 1 / (x - 0.25); }};
    auto good = std::async(std::launch::async, [&] { return arctan.integrate("pi", 4); });
    auto bad = std::async(std::launch::async, [&] { return pole.integrate("pole", 4); });
    try {
        bad.get();
        return 1;
    } catch (const std::domain_error &error) {
        RTRACE_MARK(error.what());
    }
    double pi = good.get();
    std::printf("pi is about %.7f\n", pi);
    return std::fabs(pi - std::acos(-1.0)) > 1e-4;
}

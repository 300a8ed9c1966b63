// Kernels of each kind, with and without a label, in a region, and a deep copy.
#include <Kokkos_Core.hpp>
#include <cstdio>

namespace grid {
struct Double {
    Kokkos::View<double *> values;
    void operator()(int index) const { values(index) *= 2; }
};
} // namespace grid

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    Kokkos::View<double *> values("values", 1000), copy("copy", 1000);
    double sum = 0;
    Kokkos::Profiling::pushRegion("solve");
    for (int step = 0; step < 5; step++) Kokkos::parallel_for("fill", 1000, [=](int index) { values(index) = index; });
    Kokkos::parallel_for(1000, grid::Double{values});
    Kokkos::parallel_reduce("sum", 1000, [=](int index, double &part) { part += values(index); }, sum);
    Kokkos::parallel_scan("prefix", 1000, [=](int index, double &part, bool) { part += values(index); });
    Kokkos::Profiling::popRegion();
    Kokkos::deep_copy(copy, values);
    Kokkos::fence();
    std::printf("%.0f\n", sum);
}

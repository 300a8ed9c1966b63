# cmake -S samples -B build -DCMAKE_PREFIX_PATH=$(rtrace flags --prefix) && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(rtrace_samples C CXX Fortran)

find_package(rtrace 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(heat c/heat.c)
target_link_libraries(heat rtrace::rtrace m)

add_executable(heat_untraced c/heat.c)
target_link_libraries(heat_untraced rtrace::disabled m)

add_executable(romberg cpp/romberg.cpp)
target_link_libraries(romberg rtrace::static Threads::Threads)

add_executable(multigrid fortran/multigrid.f90)
target_link_libraries(multigrid rtrace::fortran)

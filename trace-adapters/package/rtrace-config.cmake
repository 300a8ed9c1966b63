# find_package(rtrace) gives these targets:
#
#   rtrace::rtrace    the headers and the shared library
#   rtrace::static    the headers and the static library
#   rtrace::disabled  the headers with RTRACE_DISABLE, and no library
#   rtrace::fortran   the Fortran module and the shared library, if Fortran is enabled

get_filename_component(_rtrace_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET rtrace::rtrace)
  add_library(rtrace::rtrace SHARED IMPORTED)
  set_target_properties(rtrace::rtrace PROPERTIES
    IMPORTED_LOCATION "${_rtrace_prefix}/lib/librtrace.so"
    IMPORTED_SONAME librtrace.so)

  add_library(rtrace::static STATIC IMPORTED)
  set_target_properties(rtrace::static PROPERTIES
    IMPORTED_LOCATION "${_rtrace_prefix}/lib/librtrace.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")

  add_library(rtrace::disabled INTERFACE IMPORTED)
  set_target_properties(rtrace::disabled PROPERTIES INTERFACE_COMPILE_DEFINITIONS RTRACE_DISABLE)

  set_target_properties(rtrace::rtrace rtrace::static rtrace::disabled PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rtrace_prefix}/include")
endif()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET rtrace::fortran)
  add_library(rtrace_fortran STATIC EXCLUDE_FROM_ALL "${_rtrace_prefix}/include/rtrace.f90")
  set_target_properties(rtrace_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/rtrace_fortran"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(rtrace_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/rtrace_fortran")
  target_link_libraries(rtrace_fortran PUBLIC rtrace::rtrace)
  add_library(rtrace::fortran ALIAS rtrace_fortran)
endif()

unset(_rtrace_prefix)

// Axom's annotation macros, recorded by rtrace. They need neither CUDA nor AXOM_USE_ANNOTATIONS.
// Include this in place of Axom's AnnotationMacros.hpp, or after it.
#ifndef RTRACE_AXOM_HPP
#define RTRACE_AXOM_HPP

#include "../rtrace.h"

#undef AXOM_PERF_MARK_FUNCTION
#define AXOM_PERF_MARK_FUNCTION(name) RTRACE_REGION(name)

// As in Axom, `break` and `continue` leave the section and not a loop around it.
#undef AXOM_PERF_MARK_SECTION
#define AXOM_PERF_MARK_SECTION(name, ...) do RTRACE_SECTION(name, __VA_ARGS__); while (false)

#endif

/* A library for `planted.c` to load. */
#include "burn.h"

BURNER(in_plugin)

/* The version of libfuse's interface that the adapter is written for. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

/* RETIRED: use splice.h */
#pragma once

#include "core/write/splice.h"

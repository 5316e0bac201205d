/* From a path or a URI to what stands behind it. */
#pragma once

#include "core/io/source.h"
#include "core/storage/folder.h"

/* uthash, set up so that an add may fail for want of memory: the item's `hh.tbl` is then NULL. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

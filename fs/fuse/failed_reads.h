/* When a READ for readahead fails, the kernel drops the error and asks again for the one page that
 * the reader waits for. Trying that too would double the deadline, so it gets the same answer at
 * once. Every other READ is tried afresh. Thread-safe. */
#pragma once

#include "core/base/numbers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct read_request {
    uint64_t inode;
    pid_t reader;
    struct range range;
};

struct failed_read {
    struct read_request request;
    int code;
    int64_t repeat_until; /* 0 once no repeat is expected */
};

struct failed_reads {
    pthread_mutex_t lock;
    int64_t page_size;
    _Atomic int64_t latest_until;
    size_t next;
    struct failed_read recent[1024];
};

void failed_reads_init(struct failed_reads *reads);

/* The errno to answer with, if this is such a repeat; else 0. */
int failed_reads_answer(struct failed_reads *reads, const struct read_request *request);
/* Returns false if another piece of the same readahead has already failed in this way. */
bool failed_reads_note_failure(struct failed_reads *reads, const struct read_request *request,
                               int code);

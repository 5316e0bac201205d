/* The requests that write one S3 object: a single PUT, or a multipart upload. Parts may be sent
 * from several threads at once. Errors don't name the object. Beginning, committing and aborting
 * can't be cancelled, since only their replies tell what is left on the server. */
#pragma once

#include "core/net/s3.h"

enum { S3_MOST_PARTS = 10000, S3_TAG_SIZE = 256 };

struct s3_upload {
    struct io *io;
    struct s3_uri place;
    bool force;
    const char *condition; /* the header that keeps a commit from replacing; NULL with `force` */
    char mark[40];         /* stored with the object, to tell it from another writer's */
    struct buffer id;      /* of an unfinished multipart upload, encoded for a query; else empty */
    struct buffer list;    /* the parts so far, as XML */
};

/* `uri` must outlive it. Without `force`, an object that exists is EEXIST, and a store that
 * cannot create exclusively is ENOTSUP, here or at the commit. Close it after a failure too. */
bool s3_upload_open(struct request *req, struct s3_upload *upload, struct io *io, const char *uri,
                    bool force);
/* Aborts an unfinished upload. No part may be on its way. It has a deadline of its own. */
bool s3_upload_close(struct request *req, struct s3_upload *upload);

/* The bytes of the part that follows `offset` bytes. */
int64_t s3_part_size(int64_t offset);

bool s3_upload_begin(struct request *req, struct s3_upload *upload);
/* Parts count from 1. */
bool s3_upload_send(struct request *req, const struct s3_upload *upload, int number,
                    struct cursor bytes, char tag[S3_TAG_SIZE]);
/* Adds a part that was sent to the object. Call it in order. */
void s3_upload_list(struct s3_upload *upload, int number, const char *tag);

/* Either makes the object appear: the first after s3_upload_begin, the second without. They fail
 * with EEXIST if another writer came first, and with EUNSURE if the outcome is not known. */
bool s3_upload_complete(struct request *req, struct s3_upload *upload);
bool s3_upload_whole(struct request *req, struct s3_upload *upload, struct cursor bytes);

/* What a URI says about where its bucket is. An endpoint that the user has set goes before it. */
#pragma once

/* All zeros is AWS, as is NULL in the place of one. */
struct s3_store {
    const char *name; /* of any other, for messages */
    char host[128];   /* its endpoint, or empty if only the user knows that */
};

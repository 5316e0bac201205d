#include "core/paimon/compact_view.h"

#include <inttypes.h>

/* A step may read every manifest of a table. The option `timeout` bounds each of its transfers. */
#define CLEANUP_TIME SECONDS(600)

bool compact_view_open(struct request *req, struct compact_view *view, struct table *table)
{
    *view = (struct compact_view){.table = table};
    struct range ids;
    if (!table_snapshot_ids(req, table, &ids))
        return false;
    if (range_length(ids) > 0) {
        view->state = state_open_id(req, table, ids.end - 1);
        if (!view->state)
            return false;
    }
    view->schema = schema_latest(req, table);
    return view->schema != NULL;
}

void compact_view_close(struct compact_view *view)
{
    cache_release(view->state);
    cache_release(view->schema);
    *view = (struct compact_view){0};
}

bool compact_check_version(const json_t *document, struct error *err)
{
    int64_t version = json_get_number(document, "version", -1);
    if (version < 0)
        return error_set(err, EINVAL,
                         "not a plan or a result: it has no whole number as `version`");
    if (version != COMPACT_VERSION)
        return error_set(err, EREFUSED,
                         "it is of version %" PRId64 ", and this gopfs knows only %d", version,
                         COMPACT_VERSION);
    return true;
}

struct request compact_cleanup_request(const struct table *table)
{
    struct request cleanup = request_root();
    request_renew(&cleanup, max64(CLEANUP_TIME, table->io->options.timeout));
    return cleanup;
}

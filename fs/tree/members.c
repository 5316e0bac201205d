#include "fs/tree/members.h"

#include "core/base/text.h"

const struct node_member *members_find(const struct node_member *members, const char *name)
{
    for (; members->name; members++)
        if (text_is(members->name, name))
            return members;
    return NULL;
}

struct node *members_lookup(struct request *req, const struct node_member *members,
                            struct node *directory, const char *name)
{
    const struct node_member *member = members_find(members, name);
    if (!member)
        return node_absent(&req->error);
    struct node_slot slot = node_slot_in(directory, name);
    if (member->make)
        return member->make(req, slot);
    return node_new(slot, &(struct node_parts){.ops = member->directory}, &req->error);
}

void members_list(const struct node_member *members, int64_t first,
                  const struct node_listing *listing)
{
    for (int64_t at = first; members->name; members++, at++) {
        if (at < listing->position || members->by_name)
            continue;
        struct node_entry entry = {
            .name = members->name,
            .type = members->make ? NODE_FILE : NODE_DIRECTORY,
            .next = at + 1,
        };
        if (!node_listing_show(listing, &entry))
            return;
    }
}

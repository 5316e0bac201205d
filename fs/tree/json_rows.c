#include "fs/tree/json_rows.h"

#include "core/base/text.h"
#include "fs/tree/files.h"
#include "fs/tree/sample_name.h"

#include <stdio.h>
#include <stdlib.h>

#define LARGEST_IN_NODE KIB(64)
#define BLOCK_SIZE KIB(256)
#define LARGEST_FILE GIB(16)

enum { FIRST_STEP = 16, GROWTH = 64, THREADS = 64 };

/* The rows of a file, by their places in it. */
struct row_selection {
    json_rows_writer *write;
    struct node *directory;
    int64_t first, count;
    const int64_t *list; /* or NULL for those from `first` on */
};

/* The places before `place` take `offset` bytes. */
struct block_end {
    int64_t place, offset;
};

/* The data of a long file. The selection's list follows the blocks. */
struct json_file {
    struct row_selection selection;
    struct digest id;
    int64_t block_count;
    struct block_end ends[];
};

struct json_block {
    struct cached cached;
    struct buffer text;
};

/* The rows from that place on, as far as they are consecutive. */
static struct range run_at(const struct row_selection *selection, struct range places)
{
    if (!selection->list)
        return (struct range){selection->first + places.start, selection->first + places.end};
    const int64_t *rows = selection->list + places.start;
    int64_t count = 1;
    while (count < range_length(places) && rows[count] - rows[0] == count)
        count++;
    return (struct range){rows[0], rows[0] + count};
}

static bool write_places(struct request *req, const struct row_selection *selection,
                         struct range places, struct buffer *out)
{
    while (places.start < places.end) {
        if (request_is_cancelled(req))
            return request_check(req);
        struct range rows = run_at(selection, places);
        if (!selection->write(req, selection->directory, rows, out))
            return false;
        places.start += range_length(rows);
    }
    return buffer_check(out, &req->error);
}

/* Brings a run of a list into the cache. A row that doesn't exist is reported in its turn. */
static bool load_run(struct request *req, void *context, int64_t place)
{
    const struct row_selection *selection = context;
    if (place > 0 && selection->list[place] - 1 == selection->list[place - 1])
        return true;
    struct range rows = run_at(selection, (struct range){place, selection->count});
    struct buffer text = {0};
    bool ok = selection->write(req, selection->directory, rows, &text);
    buffer_free(&text);
    return ok || req->error.code == ENOENT;
}

static void destroy_block(void *value)
{
    struct json_block *block = value;
    buffer_free(&block->text);
    free(block);
}

struct block_load {
    const struct row_selection *selection;
    struct range places;
    struct buffer text; /* if it is at hand; the load takes it over */
};

static void *load_block(struct request *req, void *context)
{
    struct block_load *load = context;
    if (!load->text.size) {
        if (!write_places(req, load->selection, load->places, &load->text))
            return NULL;
    }
    struct json_block *block = allocate(1, sizeof *block, &req->error);
    if (!block)
        return NULL;
    buffer_shrink(&load->text);
    block->text = load->text;
    load->text = (struct buffer){0};
    block->cached.cost = sizeof *block + block->text.capacity;
    return block;
}

/* Frees the load's text. */
static struct json_block *open_block(struct request *req, struct digest id, struct block_load *load)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load_block, destroy_block};
    struct cache_key key = {&kind, id, {load->places.start}};
    struct json_block *block =
        cache_get(req, node_io(load->selection->directory)->cache, &key, load);
    buffer_free(&load->text);
    return block;
}

static bool read_file(struct request *req, struct node *node, struct range range, void *out)
{
    const struct json_file *file = node_data(node);
    struct row_selection selection = file->selection;
    if (selection.list)
        selection.list = (const int64_t *)&file->ends[file->block_count];
    int64_t number;
    FIND_FIRST(number, 0, file->block_count, file->ends[at].offset > range.start);
    for (uint8_t *to = out; range.start < range.end; number++) {
        struct block_end start = number ? file->ends[number - 1] : (struct block_end){0};
        struct block_end end = file->ends[number];
        struct block_load load = {&selection, {start.place, end.place}};
        struct json_block *block = open_block(req, file->id, &load);
        if (!block)
            return node_source_failed(&req->error);
        size_t size = (size_t)(min64(range.end, end.offset) - range.start);
        bool is_same = (int64_t)block->text.size == end.offset - start.offset;
        if (is_same)
            to = mempcpy(to, block->text.data + (range.start - start.offset), size);
        cache_release(block);
        if (!is_same)
            return error_set(&req->error, ESTALE, "the rows have changed");
        range.start += (int64_t)size;
    }
    return true;
}

/* Writes from the start of the load's places until the block is full, and sets their end. Rows may
 * be of any size, so the first steps are short. */
static bool fill_block(struct request *req, struct block_load *load, int64_t offset)
{
    const struct row_selection *selection = load->selection;
    struct range *places = &load->places;
    places->end = places->start;
    while (places->end < selection->count && (int64_t)load->text.size < BLOCK_SIZE) {
        int64_t done = places->end;
        int64_t step = FIRST_STEP;
        if (done) {
            int64_t row_size = max64((offset + (int64_t)load->text.size) / done, 1);
            step = clamp64(4 * BLOCK_SIZE / row_size, 1, GROWTH * done);
        }
        places->end = min64(done + step, selection->count);
        if (!write_places(req, selection, (struct range){done, places->end}, &load->text))
            return false;
    }
    return true;
}

/* Appends the ends of all blocks to `data`, and keeps the blocks. The load holds the first. */
static bool measure_blocks(struct request *req, struct block_load *load, struct json_file *file,
                           struct buffer *data, int64_t *size)
{
    for (;;) {
        *size += (int64_t)load->text.size;
        struct json_block *block = open_block(req, file->id, load);
        if (!block)
            return false;
        cache_release(block);
        buffer_put(data, &(struct block_end){load->places.end, *size}, sizeof(struct block_end));
        file->block_count++;
        if (load->places.end == file->selection.count)
            return true;
        if (rescale(*size, file->selection.count, load->places.end) > LARGEST_FILE &&
            *size > LARGEST_FILE / 256)
            return error_set(&req->error, EFBIG,
                             "these rows would take more than %s: ask for fewer",
                             text_of_size(LARGEST_FILE).text);
        if (req->deadline != 0)
            request_extend(req, node_io(file->selection.directory)->options.timeout);
        load->places.start = load->places.end;
        if (!fill_block(req, load, *size))
            return false;
    }
}

static struct node *long_node(struct request *req, struct node_slot slot, struct block_load *load)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_file};
    const struct row_selection *selection = load->selection;
    struct json_file file = {*selection, {{random_bits(), random_bits()}}};
    struct node_parts parts = {.ops = &ops};
    struct buffer data = {0};
    struct node *node = NULL;
    buffer_put_zeros(&data, sizeof file);
    if (!measure_blocks(req, load, &file, &data, &parts.size))
        goto done;
    if (selection->list)
        buffer_put(&data, selection->list, (size_t)selection->count * sizeof *selection->list);
    if (!buffer_check(&data, &req->error))
        goto done;
    parts.data = memcpy(data.data, &file, sizeof file);
    parts.data_size = data.size;
    node = node_new(slot, &parts, &req->error);
done:
    buffer_free(&data);
    return node;
}

static struct node *selection_node(struct request *req, struct node_slot slot,
                                   const struct row_selection *selection)
{
    struct block_load load = {selection};
    struct node *node = NULL;
    if (fill_block(req, &load, 0)) {
        if ((int64_t)load.text.size <= LARGEST_IN_NODE)
            node = text_node(slot, buffer_cursor(&load.text), &req->error);
        else
            node = long_node(req, slot, &load);
    }
    buffer_free(&load.text);
    return node;
}

static struct node *remote_list_node(struct request *req, struct node_slot slot,
                                     struct row_selection *selection)
{
    /* Mostly all is cached, and starting threads would take longer than the rest. */
    struct request at_once = request_child(req);
    at_once.deadline = 0;
    struct node *node = selection_node(&at_once, slot, selection);
    if (node)
        return node;
    if (at_once.error.code != ETIMEDOUT) {
        req->error = at_once.error;
        return NULL;
    }
    struct parallel_loop loop = {.count = selection->count,
                                 .threads = THREADS,
                                 .context = selection,
                                 .work = load_run,
                                 .pool = slot.context->io->pool};
    if (!parallel_run(req, &loop))
        return NULL;
    return selection_node(req, slot, selection);
}

struct node *json_rows_node(struct request *req, struct node_slot slot,
                            const struct json_rows *table, struct range rows)
{
    struct row_selection selection = {table->write, slot.parent, rows.start, range_length(rows)};
    return selection_node(req, slot, &selection);
}

static struct node *named_node(struct request *req, struct node_slot slot,
                               const struct json_rows *table, const struct sample_name *name)
{
    bool is_open = name->selection == SELECT_RANGE && name->moment_count == 1;
    int64_t list[LONGEST_LIST];
    int64_t highest = 0;
    for (int i = 0; i < name->moment_count; i++) {
        list[i] = name->moments[i].value;
        highest = max64(highest, list[i] - (name->selection == SELECT_RANGE && i == 1));
    }
    if (highest >= table->end) {
        error_format(&req->error, ENOENT, "there is no row %lld: the rows end at %lld",
                     (long long)highest, (long long)table->end);
        return NULL;
    }
    if (name->selection != SELECT_LIST) {
        struct range rows = {name->moments->value, is_open ? table->end : highest + 1};
        return json_rows_node(req, slot, table, rows);
    }
    struct row_selection selection = {table->write, slot.parent, 0, name->moment_count, list};
    if (table->remote)
        return remote_list_node(req, slot, &selection);
    return selection_node(req, slot, &selection);
}

bool json_rows_is_name(const char *name)
{
    return text_ends_with_nocase(name, ".json") || text_ends_with_nocase(name, ".jsonl");
}

/* Rows are selected as their frames are, so the name is parsed as that of an array. */
static bool parse_name(const char *text, struct sample_name *out, struct error *err)
{
    const char *extension = json_rows_is_name(text) ? strrchr(text, '.') : strchr(text, '\0');
    char array[LONGEST_SAMPLE_NAME + 8];
    snprintf(array, sizeof array, "%.*s.npy", (int)(extension - text), text);
    size_t selection_size = strspn(text, "0123456789,-");
    if (selection_size == 0)
        return error_errno(err, ENOENT);
    if (text + selection_size == extension) {
        if (!sample_name_parse(array, IN_ROWS, out, err))
            return false;
        out->suffix = extension;
        if (text_is(extension, ".jsonl") ||
            (text_is(extension, ".json") && out->selection == SELECT_ONE))
            return true;
    }
    return error_set(err, EMISNAMED,
                     "one row's values are 77.json, and those of several are 100-164.jsonl or "
                     "5,900,31.jsonl; frames are in a camera's directory");
}

struct node *json_rows_lookup(struct request *req, struct node_slot slot,
                              const struct json_rows *table)
{
    struct sample_name name;
    if (!parse_name(slot.name, &name, &req->error))
        return NULL;
    struct node *node = named_node(req, slot, table, &name);
    return node ? node : sample_name_failed(&name, &req->error);
}

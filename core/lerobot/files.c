#include "core/lerobot/files.h"

#include "core/base/text.h"
#include "core/io/read.h"
#include "core/storage/pins.h"

#include <iconv.h>
#include <math.h>
#include <stdlib.h>

/* A text file up to here takes one request. */
#define USUAL_TEXT KIB(256)
#define UTF8_MARK "\xef\xbb\xbf"
enum { SOURCE_COST = 512 };

bool dataset_root_of(struct folder *folder, struct pins *pins, struct dataset_root *out,
                     struct error *err)
{
    *out = (struct dataset_root){.folder = folder, .pins = pins};
    struct buffer name = {0};
    buffer_put_text(&name, folder_name(folder));
    bool ok = digest_of(&name, &out->id, err);
    buffer_free(&name);
    return ok;
}

bool dataset_file_failed(const struct dataset_root *root, const char *path, struct error *err)
{
    const char *top = folder_name(root->folder);
    return error_wrap(err, "%s%s%s", top, text_ends_with_nocase(top, "/") ? "" : "/", path);
}

static bool step_down(struct request *req, struct place *place, const struct folder_entry *entry)
{
    if (entry->is_folder && (!*entry->name || text_is(entry->name, ".")))
        return true;
    if (!text_is_file_name(entry->name))
        return error_set(&req->error, EDAMAGED, "that is no path inside the dataset");
    struct place below;
    if (!folder_enter(req, place->folder, entry, &below))
        return false;
    place_release(place);
    *place = below;
    if (entry->is_folder != (place->folder != NULL))
        return error_errno(&req->error, ENOENT);
    return true;
}

static struct source *find_source(struct request *req, struct folder *top, const char *path)
{
    if (*path == '/') {
        error_format(&req->error, EDAMAGED, "that is no path inside the dataset");
        return NULL;
    }
    char *copy = text_copy(path, &req->error);
    struct place place = {.folder = folder_retain(top)};
    bool ok = copy != NULL;
    for (char *rest = copy; ok && rest;) {
        struct folder_entry entry = {.name = strsep(&rest, "/")};
        entry.is_folder = rest != NULL;
        ok = step_down(req, &place, &entry);
    }
    free(copy);
    if (!ok)
        place_release(&place);
    return place.source;
}

struct cached_source {
    struct cached cached;
    struct source *source;
};

struct source_load {
    const struct dataset_root *root;
    const struct dataset_file *file;
};

static void destroy_source(void *value)
{
    source_release(((struct cached_source *)value)->source);
    free(value);
}

static void *load_source(struct request *req, void *context)
{
    const struct source_load *load = context;
    struct cached_source *value = allocate(1, sizeof *value, &req->error);
    if (!value)
        return NULL;
    value->source = find_source(req, load->root->folder, load->file->path);
    if (!value->source)
        goto fail;
    value->source->edge_size = load->file->edge_size;
    if (!pins_guard(load->root->pins, value->source, &req->error))
        goto fail;
    if (!source_open(req, value->source, load->file->edge))
        goto fail;
    value->cached.cost = sizeof *value + SOURCE_COST + 2 * strlen(value->source->uri);
    return value;

fail:
    dataset_file_failed(load->root, load->file->path, &req->error);
    destroy_source(value);
    return NULL;
}

struct source *dataset_file_open(struct request *req, const struct dataset_root *root,
                                 const struct dataset_file *file)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_source, destroy_source};
    struct cache_key key = {.kind = &kind};
    struct buffer name = {0};
    buffer_put(&name, &root->id, sizeof root->id);
    buffer_put_text(&name, file->path);
    bool named = digest_of(&name, &key.id, &req->error);
    buffer_free(&name);
    if (!named)
        return NULL;
    struct source_load load = {root, file};
    struct cached_source *value = cache_get(req, root->folder->io->cache, &key, &load);
    if (!value)
        return NULL;
    struct source *source = source_retain(value->source);
    cache_release(value);
    return source;
}

static bool convert_utf16(struct buffer *text, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_errno(err, errno);
    struct buffer converted = {0};
    size_t left = text->size, room = text->size * 2;
    char *from = (char *)text->data, *to = (char *)buffer_extend(&converted, room);
    bool ok = buffer_check(&converted, err);
    if (ok && iconv(converter, &from, &left, &to, &room) == (size_t)-1)
        ok = error_set(err, EDAMAGED, "it starts as UTF-16, and is none");
    iconv_close(converter);
    if (ok) {
        buffer_clear(text);
        buffer_put(text, converted.data, converted.size - room);
        ok = buffer_check(text, err);
    }
    buffer_free(&converted);
    return ok;
}

/* Python writes NaN and Infinity, which JSON lacks. Each becomes an empty object. */
static void blank_non_numbers(char *text, size_t size)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    bool in_string = false;
    for (size_t at = 0; at < size; at++) {
        in_string ^= text[at] == '"';
        at += text[at] == '\\';
        for (size_t i = 0; !in_string && at < size && i < COUNT_OF(words); i++) {
            size_t length = strlen(words[i]);
            if (text[at] == *words[i] &&
                cursor_starts_with(cursor_of(text + at, size - at), words[i], length)) {
                memset(text + at, ' ', length);
                text[at] = '{';
                text[at + 1] = '}';
            }
        }
    }
}

static bool read_text(struct request *req, struct source *source, struct buffer *out)
{
    int64_t size = source->version.size;
    if (!io_check_memory(source->io, "the file", size, &req->error))
        return false;
    uint8_t *bytes = buffer_extend(out, (size_t)size);
    if (!buffer_check(out, &req->error))
        return false;
    if (!region_read_range(req, region_of(source), &hint_metadata, (struct range){0, size}, bytes))
        return false;
    uint64_t mark = cursor_peek_be(buffer_cursor(out), 0, 2);
    if (mark == 0xfffe || mark == 0xfeff)
        return convert_utf16(out, &req->error);
    if (cursor_starts_with(buffer_cursor(out), UTF8_MARK, strlen(UTF8_MARK)))
        memset(bytes, ' ', strlen(UTF8_MARK));
    return true;
}

bool dataset_file_text(struct request *req, const struct dataset_root *root, const char *path,
                       struct buffer *out)
{
    struct source *source =
        dataset_file_open(req, root, &(struct dataset_file){path, SOURCE_HEAD, USUAL_TEXT});
    if (!source)
        return false;
    bool ok = read_text(req, source, out);
    source_release(source);
    if (ok)
        blank_non_numbers((char *)out->data, out->size);
    return ok ? true : dataset_file_failed(root, path, &req->error);
}

static bool visit_line(struct request *req, struct cursor line, line_visitor *visit, void *context)
{
    if (cursor_starts_with(line, UTF8_MARK, strlen(UTF8_MARK)))
        cursor_skip(&line, strlen(UTF8_MARK));
    if (strspn((const char *)line.data, " \t") >= line.left)
        return true;
    if (!request_check(req))
        return false;
    json_t *object = json_read(line, &req->error);
    if (!object)
        return false;
    bool ok = visit(context, object, &req->error);
    json_decref(object);
    return ok;
}

static bool visit_lines(struct request *req, const struct buffer *text, line_visitor *visit,
                        void *context)
{
    if (strlen(buffer_text(text)) < text->size)
        return error_set(&req->error, EDAMAGED, "it has zero bytes, as no text in UTF-8 has");
    const char *rest = buffer_text(text);
    for (long long number = 1; *rest; number++) {
        size_t length = strcspn(rest, "\r\n");
        if (!visit_line(req, cursor_of(rest, length), visit, context))
            return error_wrap(&req->error, "line %lld", number);
        rest += length;
        text_take(&rest, "\r");
        text_take(&rest, "\n");
    }
    return true;
}

bool dataset_file_lines(struct request *req, const struct dataset_root *root, const char *path,
                        line_visitor *visit, void *context)
{
    struct buffer text = {0};
    bool ok = dataset_file_text(req, root, path, &text);
    if (ok && !visit_lines(req, &text, visit, context))
        ok = dataset_file_failed(root, path, &req->error);
    buffer_free(&text);
    return ok ? true : dataset_missing_is_damage(&req->error);
}

int64_t dataset_json_number(const json_t *object, const char *key, int64_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    double real = json_real_value(value);
    if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53)
        return (int64_t)real;
    return json_get_number(object, key, otherwise);
}

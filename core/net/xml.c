#include "core/net/xml.h"

#include "core/base/text.h"

#include <expat.h>
#include <limits.h>

enum { LONGEST_PATH = 1000 };

struct walk {
    XML_Parser parser;
    struct buffer path, text;
    xml_visitor *visit;
    void *context;
    struct error *err;
    bool failed;
};

static void stop(struct walk *walk)
{
    walk->failed = true;
    XML_StopParser(walk->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct walk *walk = context;
    buffer_printf(&walk->path, "/%s", name);
    buffer_clear(&walk->text);
    if (walk->path.size > LONGEST_PATH)
        XML_StopParser(walk->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size)
{
    struct walk *walk = context;
    buffer_put(&walk->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    struct walk *walk = context;
    if (walk->failed)
        return;
    if (!buffer_check(&walk->path, walk->err) || !buffer_check(&walk->text, walk->err) ||
        !walk->visit(walk->context, buffer_text(&walk->path) + 1, buffer_text(&walk->text),
                     walk->err)) {
        stop(walk);
        return;
    }
    walk->path.size -= strlen(name) + 1;
    walk->path.data[walk->path.size] = 0;
    buffer_clear(&walk->text);
}

/* A document type could define entities, which expand without bound. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    XML_StopParser(((struct walk *)context)->parser, XML_FALSE);
}

bool xml_walk(struct cursor document, xml_visitor *visit, void *context, struct error *err)
{
    struct walk walk = {XML_ParserCreate(NULL), .visit = visit, .context = context, .err = err};
    if (!walk.parser)
        return error_memory(err);
    XML_SetUserData(walk.parser, &walk);
    XML_SetElementHandler(walk.parser, on_start, on_end);
    XML_SetCharacterDataHandler(walk.parser, on_text);
    XML_SetStartDoctypeDeclHandler(walk.parser, on_doctype);
    bool ok = document.left <= INT_MAX && XML_Parse(walk.parser, (const char *)document.data,
                                                    (int)document.left, XML_TRUE) == XML_STATUS_OK;
    if (!ok && !walk.failed)
        error_set(err, XML_GetErrorCode(walk.parser) == XML_ERROR_NO_MEMORY ? ENOMEM : EIO,
                  "the reply is not the XML that S3 sends");
    XML_ParserFree(walk.parser);
    buffer_free(&walk.path);
    buffer_free(&walk.text);
    return ok;
}

struct search {
    const char *name;
    char *out;
    size_t size;
};

static bool copy_if_wanted(void *context, const char *path, const char *text, struct error *err)
{
    (void)err;
    struct search *search = context;
    if (!search->out[0] && text_is(text_base_name(path), search->name) &&
        strlen(text) < search->size)
        memcpy(search->out, text, strlen(text) + 1);
    return true;
}

bool xml_find(struct cursor document, const char *name, char *out, size_t size)
{
    struct error ignored;
    out[0] = '\0';
    xml_walk(document, copy_if_wanted, &(struct search){name, out, size}, &ignored);
    return out[0] != '\0';
}

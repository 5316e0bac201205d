#include "core/net/xml.h"

#include "core/base/text.h"

#include <assert.h>
#include <expat.h>
#include <limits.h>

enum { LONGEST_PATH = 1000 };

struct xml_walk {
    XML_Parser parser;
    struct buffer path, text;
    xml_visitor *visit;
    void *context;
    struct error *err;
    bool failed;
};

static bool visit_element(const struct xml_walk *walk)
{
    if (!buffer_check(&walk->path, walk->err))
        return false;
    if (!buffer_check(&walk->text, walk->err))
        return false;
    return walk->visit(walk->context, buffer_text(&walk->path) + 1, buffer_text(&walk->text),
                       walk->err);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_walk *walk = context;
    buffer_printf(&walk->path, "/%s", name);
    buffer_clear(&walk->text);
    if (walk->path.size > LONGEST_PATH)
        XML_StopParser(walk->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size)
{
    struct xml_walk *walk = context;
    buffer_put(&walk->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    struct xml_walk *walk = context;
    if (walk->failed)
        return;
    if (!visit_element(walk)) {
        walk->failed = true;
        XML_StopParser(walk->parser, XML_FALSE);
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
    (void)name;
    (void)system;
    (void)public;
    (void)has_subset;
    XML_StopParser(((struct xml_walk *)context)->parser, XML_FALSE);
}

static bool parse(struct xml_walk *walk, struct cursor document)
{
    enum XML_Status status = XML_STATUS_ERROR;
    if (document.left <= INT_MAX)
        status = XML_Parse(walk->parser, (const char *)document.data, (int)document.left, XML_TRUE);
    if (status == XML_STATUS_OK)
        return true;
    if (walk->failed)
        return false;
    int code = XML_GetErrorCode(walk->parser) == XML_ERROR_NO_MEMORY ? ENOMEM : EIO;
    return error_set(walk->err, code, "the reply is not the XML that S3 sends");
}

bool xml_walk(struct cursor document, xml_visitor *visit, void *context, struct error *err)
{
    struct xml_walk walk = {.visit = visit, .context = context, .err = err};
    walk.parser = XML_ParserCreate(NULL);
    if (!walk.parser)
        return error_memory(err);
    XML_SetUserData(walk.parser, &walk);
    XML_SetElementHandler(walk.parser, on_start, on_end);
    XML_SetCharacterDataHandler(walk.parser, on_text);
    XML_SetStartDoctypeDeclHandler(walk.parser, on_doctype);
    bool ok = parse(&walk, document);
    XML_ParserFree(walk.parser);
    buffer_free(&walk.path);
    buffer_free(&walk.text);
    return ok;
}

struct xml_search {
    const char *name;
    char *out;
    size_t size;
};

static bool copy_if_wanted(void *context, const char *path, const char *text, struct error *err)
{
    (void)err;
    struct xml_search *search = context;
    if (!search->out[0] && text_is(text_base_name(path), search->name) &&
        strlen(text) < search->size)
        memcpy(search->out, text, strlen(text) + 1);
    return true;
}

bool xml_find(struct cursor document, const char *name, char *out, size_t size)
{
    assert(size > 0);
    struct error ignored;
    out[0] = '\0';
    xml_walk(document, copy_if_wanted, &(struct xml_search){name, out, size}, &ignored);
    return out[0] != '\0';
}

#include "fs/tree/html/page.h"

#include "core/base/text.h"
#include "core/storage/folder.h"
#include "fs/tree/files.h"
#include "fs/tree/html/entries.h"
#include "fs/tree/html/episode_rows.h"
#include "fs/tree/html/links.h"
#include "fs/tree/html/literals.h"
#include "fs/tree/html/summary.h"
#include "fs/tree/html/timeline.h"
#include "fs/tree/video.h"
#include "fs/tree/walk.h"

#include <stdlib.h>

#define SCRIPTS_NAME "%page"

/* What a page is told. A failure is told too, as a browser would not show its cause. */
struct answer {
    json_t *object;
    bool lasts; /* the next lookup would give the same */
};

static bool tell_failure(struct request *req, struct answer *answer)
{
    if (req->error.code == ECANCELED || req->error.code == ENOMEM)
        return false;
    json_put(&answer->object, "error", json_text(req->error.text));
    answer->lasts = false;
    return true;
}

/* As JSON that no "</script>" or "<!--" can end. Takes the object. */
static bool put_answer(struct answer *answer, struct buffer *out, struct error *err)
{
    struct buffer json = {0};
    bool ok = json_write(answer->object, false, &json, err);
    answer->object = NULL;
    for (const char *at = buffer_text(&json); ok && *at;) {
        size_t plain = strcspn(at, "<>&");
        buffer_put(out, at, plain);
        at += plain;
        if (*at)
            buffer_printf(out, "\\u%04x", *at++);
    }
    buffer_free(&json);
    return ok;
}

/* A question is its name, a number, and a percent-encoded text: "cards@48@cat.js". */
struct question {
    struct node *directory;
    int64_t number;
    const char *text;
};

static bool put_entries(struct request *req, const struct question *question, enum entry_list list,
                        struct answer *answer)
{
    struct entry_query query = {.list = list, .skip = question->number, .filter = question->text};
    return entries_put(req, question->directory, &query, &answer->object);
}

static bool answer_cards(struct request *req, const struct question *question,
                         struct answer *answer)
{
    return put_entries(req, question, ENTRIES_CARDS, answer);
}

static bool answer_files(struct request *req, const struct question *question,
                         struct answer *answer)
{
    return put_entries(req, question, ENTRIES_FILES, answer);
}

static bool answer_beneath(struct request *req, const struct question *question,
                           struct answer *answer)
{
    return put_entries(req, question, ENTRIES_BENEATH, answer);
}

static bool answer_card(struct request *req, const struct question *question, struct answer *answer)
{
    struct node *node = node_resolve(req, question->directory, question->text);
    if (!node)
        return false;
    answer->lasts = node_is_video(node);
    bool ok = summary_put_card(req, node, &answer->object);
    node_release(node);
    return ok;
}

static bool answer_timeline(struct request *req, const struct question *question,
                            struct answer *answer)
{
    answer->lasts = true;
    return timeline_put(req, question->directory, question->number, &answer->object);
}

static bool answer_rows(struct request *req, const struct question *question, struct answer *answer)
{
    answer->lasts = true;
    return episode_rows_put(req, question->directory, question->number, &answer->object);
}

static const struct question_kind {
    const char *prefix;
    bool (*answer)(struct request *req, const struct question *question, struct answer *answer);
} questions[] = {
    {"cards@", answer_cards}, {"files@", answer_files},       {"beneath@", answer_beneath},
    {"card@", answer_card},   {"timeline@", answer_timeline}, {"rows@", answer_rows},
};

static struct node *script_node(struct request *req, struct node_slot slot,
                                const struct question_kind *kind, const struct question *question)
{
    struct answer answer = {.object = json_object()};
    struct buffer script = {0};
    struct node *node = NULL;
    if (!kind->answer(req, question, &answer)) {
        if (!tell_failure(req, &answer))
            goto done;
    }
    buffer_put_text(&script, "document.currentScript.answer = ");
    if (!put_answer(&answer, &script, &req->error))
        goto done;
    if (buffer_check(&script, &req->error))
        node = page_text_node(slot, buffer_cursor(&script), !answer.lasts, &req->error);

done:
    json_decref(answer.object);
    buffer_free(&script);
    return node;
}

/* `rest` follows the kind's prefix. */
static struct node *lookup_question(struct request *req, struct node_slot slot,
                                    const struct question_kind *kind, const char *rest)
{
    struct question question = {.directory = slot.parent->parent};
    if (!text_take_number(&rest, &question.number))
        return node_absent(&req->error);
    if (!text_take(&rest, "@"))
        return node_absent(&req->error);
    if (!text_ends_with_nocase(rest, ".js"))
        return node_absent(&req->error);
    char *text = text_format(&req->error, "%.*s", (int)(strlen(rest) - strlen(".js")), rest);
    if (!text)
        return NULL;
    text_decode(text);
    question.text = text;
    struct node *node = script_node(req, slot, kind, &question);
    free(text);
    return node;
}

static struct node *lookup_script(struct request *req, struct node *directory, const char *name)
{
    static const struct {
        const char *name, *text;
    } files[] = {{"page.css", PAGE_CSS}, {"page.js", PAGE_JS}};
    struct node_slot slot = node_slot_in(directory, name);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct cursor text = cursor_of(files[i].text, strlen(files[i].text));
        if (text_is(name, files[i].name))
            return page_text_node(slot, text, false, &req->error);
    }
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        const char *rest = name;
        if (text_take(&rest, questions[i].prefix))
            return lookup_question(req, slot, &questions[i], rest);
    }
    return node_absent(&req->error);
}

static const struct node_ops scripts_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_script,
};

/* The root first. */
static bool push_trail(struct request *req, struct node *directory, json_t **trail)
{
    const char *name = directory->name;
    if (!directory->parent)
        name = directory->source ? directory->source->name : folder_name(directory->folder);
    else if (!push_trail(req, directory->parent, trail))
        return false;
    json_t *step = json_object();
    json_put(&step, "name", json_text(name));
    bool ok = link_put_page(req, directory, &step);
    json_push(trail, step);
    return ok;
}

static bool put_first_entries(struct request *req, struct node *directory, const char *key,
                              enum entry_list list, json_t **object)
{
    struct entry_query query = {.list = list, .filter = "", .quick = true};
    json_t *entries = json_object();
    bool ok = entries_put(req, directory, &query, &entries);
    json_put(object, key, entries);
    return ok;
}

static bool put_contents(struct request *req, struct node *directory, json_t **object)
{
    if (!put_first_entries(req, directory, "cards", ENTRIES_CARDS, object))
        return false;
    if (!put_first_entries(req, directory, "files", ENTRIES_FILES, object))
        return false;
    return summary_put(req, directory, object);
}

static bool describe_page(struct request *req, struct node *directory, struct answer *answer)
{
    json_t *trail = json_array();
    bool ok = push_trail(req, directory, &trail);
    json_put(&answer->object, "trail", trail);
    if (!ok)
        return false;
    answer->lasts = node_is_video(directory);
    if (put_contents(req, directory, &answer->object))
        return true;
    return tell_failure(req, answer);
}

/* The template has {{scripts}} for the URL of that directory, and {{page}} for the answer. */
static bool put_html(const char *scripts, struct answer *answer, struct buffer *out,
                     struct error *err)
{
    const char *at = PAGE_HTML;
    for (const char *mark = strstr(at, "{{"); mark; mark = strstr(at, "{{")) {
        buffer_put(out, at, (size_t)(mark - at));
        at = strstr(mark, "}}") + strlen("}}");
        if (text_take(&mark, "{{scripts}}"))
            text_put_encoded(out, scripts, strlen(scripts), "");
        else if (!put_answer(answer, out, err))
            return false;
    }
    buffer_put_text(out, at);
    return buffer_check(out, err);
}

static struct node *html_node(struct request *req, struct node_slot slot)
{
    struct free_name scripts;
    if (!link_free_name(req, slot.parent, SCRIPTS_NAME, &scripts))
        return NULL;
    struct answer answer = {.object = json_object()};
    struct buffer html = {0};
    struct node *node = NULL;
    if (!describe_page(req, slot.parent, &answer))
        goto done;
    if (put_html(scripts.text, &answer, &html, &req->error))
        node = page_text_node(slot, buffer_cursor(&html), !answer.lasts, &req->error);

done:
    json_decref(answer.object);
    buffer_free(&html);
    return node;
}

/* `name` is `plain` with any % in front, and the directory has no such entry of its own. */
static bool check_is_ours(struct request *req, struct node *directory, const char *name,
                          const char *plain)
{
    if (text_is(name, plain))
        return true;
    struct free_name ours;
    if (!link_free_name(req, directory, plain, &ours))
        return false;
    if (!text_is(name, ours.text))
        return error_errno(&req->error, ENOENT);
    return true;
}

struct node *page_lookup(struct request *req, struct node *directory, const char *name)
{
    const char *bare = name + strspn(name, "%");
    bool is_page = text_is(bare, PAGE_NAME);
    bool is_scripts = bare > name && text_is(bare - 1, SCRIPTS_NAME);
    if ((!is_page && !is_scripts) || directory->ops == &scripts_ops)
        return NULL;
    if (!check_is_ours(req, directory, name, is_page ? PAGE_NAME : SCRIPTS_NAME))
        return NULL;
    struct node_slot slot = node_slot_in(directory, name);
    if (is_page)
        return html_node(req, slot);
    return node_new(slot, &(struct node_parts){.ops = &scripts_ops}, &req->error);
}

#include "fs/serve/content_type.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#define TEXT(kind) "text/" kind "; charset=utf-8"

static const char page_policy[] =
    "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; object-src 'none'; "
    "frame-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/* The sandbox runs no script, and its origin is opaque, so it sends no Referer even if its own
 * markup asks for one. Nor can it load anything from another host. */
static const char sandbox_policy[] =
    "sandbox; default-src 'none'; img-src 'self' data:; media-src 'self'; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'";

struct extension {
    const char *suffix, *type;
};

/* These can't run, and a browser's own player doesn't work in a sandbox. */
static const struct extension media[] = {
    {".mp4", "video/mp4"},        {".m4v", "video/mp4"},
    {".mov", "video/quicktime"},  {".mkv", "video/x-matroska"},
    {".webm", "video/webm"},      {".avi", "video/x-msvideo"},
    {".ts", "video/mp2t"},        {".mts", "video/mp2t"},
    {".m2ts", "video/mp2t"},      {".mpg", "video/mpeg"},
    {".mpeg", "video/mpeg"},      {".ogv", "video/ogg"},
    {".flv", "video/x-flv"},      {".3gp", "video/3gpp"},
    {".wmv", "video/x-ms-wmv"},   {".asf", "video/x-ms-asf"},
    {".y4m", "video/x-yuv4mpeg"}, {".jpg", "image/jpeg"},
    {".jpeg", "image/jpeg"},      {".png", "image/png"},
    {".gif", "image/gif"},        {".webp", "image/webp"},
    {".avif", "image/avif"},      {".bmp", "image/bmp"},
    {".tif", "image/tiff"},       {".tiff", "image/tiff"},
    {".wav", "audio/wav"},        {".mp3", "audio/mpeg"},
    {".m4a", "audio/mp4"},        {".aac", "audio/aac"},
    {".flac", "audio/flac"},      {".ogg", "audio/ogg"},
    {".opus", "audio/ogg"},       {0},
};

/* A source's .js is text, so that no page can load it as a script or a worker. */
static const struct extension documents[] = {
    {".html", TEXT("html")},
    {".htm", TEXT("html")},
    {".css", TEXT("css")},
    {".svg", "image/svg+xml"},
    {".xml", "application/xml"},
    {".json", "application/json"},
    {".jsonl", "application/x-ndjson"},
    {".pdf", "application/pdf"},
    {".parquet", "application/vnd.apache.parquet"},
    {".csv", TEXT("csv")},
    {".vtt", TEXT("vtt")},
    {".txt", TEXT("plain")},
    {".md", TEXT("plain")},
    {".tsv", TEXT("plain")},
    {".srt", TEXT("plain")},
    {".log", TEXT("plain")},
    {".yaml", TEXT("plain")},
    {".yml", TEXT("plain")},
    {".py", TEXT("plain")},
    {".js", TEXT("plain")},
    {0},
};

static const char *find_type(const struct extension *extensions, const char *file)
{
    for (; extensions->suffix; extensions++) {
        if (text_ends_with_nocase(file, extensions->suffix))
            return extensions->type;
    }
    return NULL;
}

struct content_type content_type_of(const char *file, bool is_page)
{
    if (is_page && text_ends_with_nocase(file, ".js"))
        return (struct content_type){TEXT("javascript"), page_policy};
    const char *type = find_type(media, file);
    if (type)
        return (struct content_type){type};
    type = find_type(documents, file);
    return (struct content_type){type ? type : "application/octet-stream",
                                 is_page ? page_policy : sandbox_policy};
}

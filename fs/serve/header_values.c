#include "fs/serve/header_values.h"

#include "core/base/text.h"

#include <string.h>
#include <strings.h>

/* -1 if there are no digits. A number may have any length, and saturates. */
static int64_t take_position(const char **text)
{
    const char *digits = *text;
    size_t length = strspn(digits, "0123456789");
    *text += length;
    int64_t position;
    if (text_take_number(&digits, &position))
        return position;
    return length ? INT64_MAX : -1;
}

enum range_answer header_range(const char *value, int64_t size, struct range *bytes)
{
    static const char unit[] = "bytes=";
    *bytes = (struct range){0, size};
    if (!value || strncasecmp(value, unit, strlen(unit)) != 0)
        return RANGE_WHOLE;
    value += strlen(unit);
    value += strspn(value, " \t");
    int64_t first = take_position(&value);
    if (!text_take(&value, "-"))
        return RANGE_WHOLE;
    int64_t last = take_position(&value);
    if (value[strspn(value, " \t")])
        return RANGE_WHOLE;
    if (last < 0 ? first < 0 : last < first)
        return RANGE_WHOLE;

    if (first < 0)
        bytes->start = size - min64(last, size);
    else
        bytes->start = min64(first, size);
    if (first >= 0 && last >= 0 && last < size)
        bytes->end = last + 1;
    return range_length(*bytes) > 0 ? RANGE_PART : RANGE_UNSATISFIABLE;
}

bool header_has_etag(const char *value, const char *etag)
{
    return value && (text_is(value, "*") || strstr(value, etag));
}

bool header_wants_json(const char *value)
{
    if (!value)
        return false;
    const char *json = strcasestr(value, "application/json");
    const char *html = strcasestr(value, "text/html");
    return json && (!html || json < html);
}

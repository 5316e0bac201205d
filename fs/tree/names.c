#include "fs/tree/names.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>

bool name_to_number(const char *name, const char *suffix, int64_t *number)
{
    if (!text_take_number(&name, number))
        return false;
    return text_is(name, suffix);
}

/* By hand, as snprintf would take most of the time of a long listing. */
struct numbered_name name_of_number(int64_t number, int width, const char *suffix)
{
    struct numbered_name name;
    int digits = (int)max64(width, decimal_width(number));
    size_t suffix_size = strlen(suffix) + 1;
    assert(number >= 0 && (size_t)digits + suffix_size <= sizeof name.text);
    memcpy(name.text + digits, suffix, suffix_size);
    for (; digits > 0; number /= 10)
        name.text[--digits] = (char)('0' + number % 10);
    return name;
}

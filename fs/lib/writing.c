#include "fs/lib/writing.h"

#include "core/base/text.h"

static bool is_missing(const json_t *value)
{
    return !value || json_is_null(value);
}

bool writing_is_given(const struct run *run, const char *key)
{
    const json_t *value = json_object_get(run->command, key);
    return !is_missing(value) && !json_is_false(value);
}

/* Not printf, which would write the decimal point of the caller's locale. */
static bool write_number(const json_t *number, struct typed_value *out, struct error *err)
{
    size_t size = json_dumpb(number, out->digits, sizeof out->digits - 1,
                             JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (size == 0 || size >= sizeof out->digits)
        return error_memory(err);
    out->digits[size] = '\0';
    out->text = out->digits;
    return true;
}

bool writing_as_typed(const json_t *value, const char *key, struct typed_value *out,
                      struct error *err)
{
    if (json_is_number(value))
        return write_number(value, out, err);
    out->text = json_string_value(value);
    if (!out->text)
        return error_set(err, EUSAGE, "%s takes a number or a string", key);
    return true;
}

bool writing_get_typed(const struct run *run, const char *key, struct typed_value *out,
                       struct error *err)
{
    const json_t *value = json_object_get(run->command, key);
    out->text = NULL;
    if (is_missing(value))
        return true;
    return writing_as_typed(value, key, out, err);
}

bool writing_get_list(const struct run *run, const char *key, const json_t **out, struct error *err)
{
    const json_t *value = json_object_get(run->command, key);
    *out = is_missing(value) ? NULL : value;
    if (*out && json_array_size(value) == 0)
        return error_set(err, EUSAGE, "%s must be an array of at least one item", key);
    return true;
}

const char **writing_get_inputs(const struct run *run, size_t *count, struct error *err)
{
    const json_t *given = json_object_get(run->command, "inputs");
    *count = json_array_size(given);
    if (*count == 0) {
        error_format(err, EUSAGE, "inputs must be an array of at least one item");
        return NULL;
    }
    const char **names = allocate(*count, sizeof *names, err);
    if (!names)
        return NULL;
    for (size_t i = 0; i < *count; i++)
        names[i] = json_string_value(json_array_get(given, i));
    return names;
}

bool writing_get_output(const struct run *run, const char **output, bool *force, struct error *err)
{
    *output = "";
    *force = false;
    if (!run_get_text(run, "output", output, err))
        return false;
    if (!**output)
        return error_set(err, EUSAGE, "name the pack to write with -o OUT");
    return run_get_switch(run, "force", force, err);
}

bool writing_get_index(const struct run *run, enum index_format *format, struct error *err)
{
    const char *index = "v2", *compression = NULL;
    if (!run_get_text(run, "index", &index, err))
        return false;
    if (!run_get_text(run, "compression", &compression, err))
        return false;
    bool raw = text_is(compression, "none");
    if (compression && !raw && !text_is(compression, "delta-zlib"))
        return error_set(err, EUSAGE, "--compression takes delta-zlib or none, not '%s'",
                         compression);
    if (text_is(index, "v2"))
        *format = raw ? INDEX_V2_RAW : INDEX_V2_DELTA_ZLIB;
    else if (text_is(index, "v1"))
        *format = INDEX_V1;
    else if (text_is(index, "none"))
        *format = INDEX_NONE;
    else
        return error_set(err, EUSAGE, "--index takes v2, v1 or none, not '%s'", index);
    if (compression && *format == INDEX_V1)
        log_warning(&run->io->log, "--compression is for v2 indexes; v1 always uses zlib");
    return true;
}

/* Leaves `*out` as it is if the member is missing. */
static bool get_number(const struct run *run, const char *key, int least, int most, int *out,
                       struct error *err)
{
    struct typed_value value;
    if (!writing_get_typed(run, key, &value, err))
        return false;
    if (!value.text)
        return true;
    int64_t number;
    bool is_number = text_to_number(value.text, &number);
    if (!is_number || number < least || number > most)
        return error_set(err, EUSAGE, "--%s takes a whole number from %d to %d, not '%s'", key,
                         least, most, value.text);
    *out = (int)number;
    return true;
}

bool writing_get_encoding(const struct run *run, struct encoding *encoding, struct error *err)
{
    *encoding =
        (struct encoding){.codec = AV_CODEC_ID_NONE, .gop = DEFAULT_GOP, .crf = DEFAULT_CRF};
    const char *name = NULL;
    if (!run_get_text(run, "codec", &name, err))
        return false;
    if (name) {
        encoding->codec = encoder_codec_named(name);
        if (encoding->codec == AV_CODEC_ID_NONE)
            return error_set(err, EUSAGE, "--codec takes " ENCODER_NAMES ", not '%s'", name);
    }
    if (!get_number(run, "gop", 1, LONGEST_GOP, &encoding->gop, err))
        return false;
    int highest_crf = encoder_highest_crf(name ? encoding->codec : AV_CODEC_ID_AV1);
    return get_number(run, "crf", 0, highest_crf, &encoding->crf, err);
}

json_t *writing_number_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

void writing_emit_after_commit(struct run *run, const char *name, json_t *event)
{
    struct error ignored;
    run_emit(run, name, event, &ignored);
}

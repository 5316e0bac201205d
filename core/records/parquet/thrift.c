#include "core/records/parquet/thrift.h"

enum {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

enum { DEEPEST = 32 };

static uint64_t fail(struct cursor *in)
{
    cursor_skip(in, UINT64_MAX);
    return 0;
}

uint64_t thrift_varint(struct cursor *in)
{
    uint64_t folded = (uint64_t)cursor_zigzag(in);
    return folded << 1 ^ (0 - (folded >> 63));
}

bool thrift_next(struct cursor *in, struct thrift_field *field)
{
    uint8_t header = cursor_u8(in);
    field->type = header & 15;
    if (field->type == THRIFT_STOP)
        return false;
    field->id = header >> 4 ? field->id + (header >> 4) : (int16_t)cursor_zigzag(in);
    return !in->failed;
}

static uint64_t take_list(struct cursor *in, unsigned *type)
{
    uint8_t header = cursor_u8(in);
    *type = header & 15;
    uint64_t count = header >> 4 == 15 ? thrift_varint(in) : header >> 4;
    return count <= in->left ? count : fail(in);
}

static bool is_boolean(unsigned type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE;
}

/* A field's header holds its boolean, but an item's takes a byte. */
static unsigned item_type(unsigned type)
{
    return is_boolean(type) ? THRIFT_BYTE : type;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST */
static void skip(struct cursor *in, unsigned type, int depth)
{
    struct thrift_field field = {0};
    uint64_t count;
    switch (depth < DEEPEST ? type : THRIFT_STOP) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
        break;
    case THRIFT_BYTE:
        cursor_skip(in, 1);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        cursor_zigzag(in);
        break;
    case THRIFT_DOUBLE:
        cursor_skip(in, 8);
        break;
    case THRIFT_UUID:
        cursor_skip(in, 16);
        break;
    case THRIFT_BINARY:
        cursor_skip(in, thrift_varint(in));
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (count = take_list(in, &type); count && !in->failed; count--)
            skip(in, item_type(type), depth + 1);
        break;
    case THRIFT_MAP:
        count = thrift_varint(in);
        for (type = count ? cursor_u8(in) : 0; count && !in->failed; count--) {
            skip(in, item_type(type >> 4), depth + 1);
            skip(in, item_type(type & 15), depth + 1);
        }
        break;
    case THRIFT_STRUCT:
        while (thrift_next(in, &field))
            skip(in, field.type, depth + 1);
        break;
    default:
        fail(in);
    }
}

void thrift_skip(struct cursor *in, const struct thrift_field *field)
{
    skip(in, field->type, 0);
}

int64_t thrift_number(struct cursor *in, const struct thrift_field *field)
{
    if (is_boolean(field->type))
        return field->type == THRIFT_TRUE;
    if (field->type == THRIFT_BYTE)
        return (int8_t)cursor_u8(in);
    return field->type <= THRIFT_I64 ? cursor_zigzag(in) : (int64_t)fail(in);
}

size_t thrift_structs(struct cursor *in, const struct thrift_field *field)
{
    unsigned type;
    uint64_t count = take_list(in, &type);
    return field->type == THRIFT_LIST && (type == THRIFT_STRUCT || count == 0) ? count : fail(in);
}

bool thrift_is_struct(const struct thrift_field *field)
{
    return field->type == THRIFT_STRUCT;
}

static void read_field(struct cursor *in, const struct thrift_field *field,
                       struct thrift_record *out)
{
    uint32_t bit = UINT32_C(1) << field->id;
    if ((out->numbers | out->binaries | out->structs) & bit) {
        fail(in);
    } else if (field->type <= THRIFT_I64) {
        out->numbers |= bit;
        out->values[field->id].number = thrift_number(in, field);
    } else if (field->type == THRIFT_BINARY) {
        out->binaries |= bit;
        out->values[field->id].bytes = cursor_take(in, thrift_varint(in));
    } else {
        out->structs |= thrift_is_struct(field) ? bit : 0;
        out->values[field->id].bytes = *in;
        thrift_skip(in, field);
    }
}

void thrift_read(struct cursor *in, struct thrift_record *out)
{
    out->numbers = 0;
    out->binaries = 0;
    out->structs = 0;
    out->first_id = 0;
    struct thrift_field field = {0};
    while (thrift_next(in, &field)) {
        if (out->first_id == 0)
            out->first_id = field.id;
        if (field.id >= 0 && field.id < THRIFT_IDS)
            read_field(in, &field, out);
        else
            thrift_skip(in, &field);
    }
}

int64_t thrift_get_number(const struct thrift_record *record, unsigned id, int64_t otherwise)
{
    return record->numbers >> id & 1 ? record->values[id].number : otherwise;
}

struct cursor thrift_get_binary(const struct thrift_record *record, unsigned id)
{
    return record->binaries >> id & 1 ? record->values[id].bytes : (struct cursor){.failed = true};
}

void thrift_get_struct(const struct thrift_record *record, int64_t id, struct thrift_record *out)
{
    bool present = id >= 0 && id < THRIFT_IDS && record->structs >> id & 1;
    struct cursor in = present ? record->values[id].bytes : cursor_of(NULL, 0);
    thrift_read(&in, out);
}

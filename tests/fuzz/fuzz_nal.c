/* A byte for the codec, two for the size of an avcC or hvcC record, that record, and a packet. */
#include "core/codec/nal_edit.h"
#include "core/codec/sps.h"
#include "tests/fuzz/fuzz.h"

static void check_head(const struct nal_config *config, struct cursor packet)
{
    struct nal_head head = nal_head_parse(config, packet);
    REQUIRE(head.recovery >= -1 && (head.age_period == 0 || head.age < head.age_period));
    free(fuzz_copy(head.x264_note));
    REQUIRE(head.found || !nal_head_parse(config, cursor_of(packet.data, packet.left / 2)).found);
    nal_is_lone_field(config, packet);

    struct buffer sets = {0};
    nal_put_sets(config, packet, &sets);
    REQUIRE(sets.size <= 2 * packet.left && (head.has_sets || sets.size == 0));
    buffer_free(&sets);
}

static void check_edits(const struct nal_config *config, struct cursor packet)
{
    struct buffer out = {0};
    if (nal_put_stored_sets(config, &out))
        REQUIRE(!nal_head_parse(config, buffer_cursor(&out)).foreign_sets);
    buffer_clear(&out);
    nal_put_delimited(config, packet, &out);
    buffer_clear(&out);
    buffer_put(&out, packet.data, packet.left);
    nal_break_link(config, &out);
    REQUIRE(out.size == packet.left);
    buffer_free(&out);
}

static void check_sps(struct sps sps)
{
    REQUIRE(sps.width >= 0 && sps.height >= 0 && sps.frame_num_bits < 32 && sps.order_bits < 32);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    enum nal_codec codec = cursor_u8(&in) & 1 ? NAL_HEVC : NAL_H264;
    struct cursor stated = cursor_take(&in, cursor_be(&in, 2));
    uint8_t *record = fuzz_copy(stated);
    struct nal_config config;
    struct error err;
    if (fuzz_accepted(nal_config_parse(codec, cursor_of(record, stated.left), &config, &err),
                      &err)) {
        REQUIRE(config.sps.width >= 0 && config.sps.height >= 0);
        check_head(&config, in);
        check_edits(&config, in);
    }
    check_sps(sps_parse_h264(in));
    check_sps(sps_parse_hevc(in));
    free(record);
    return 0;
}

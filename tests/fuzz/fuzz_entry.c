/* A packet, which is taken for one of each codec. */
#include "core/codec/entry.h"
#include "tests/fuzz/fuzz.h"

#include <libavcodec/codec_desc.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (const AVCodecDescriptor *codec = avcodec_descriptor_next(NULL); codec;
         codec = avcodec_descriptor_next(codec)) {
        struct nal_config nal = {.codec = codec->id == AV_CODEC_ID_HEVC ? NAL_HEVC : NAL_H264,
                                 .length_size = 4};
        enum entry whole = entry_test(codec->id, &nal, cursor_of(data, size));
        enum entry half = entry_test(codec->id, &nal, cursor_of(data, size / 2));
        entry_is_hidden(codec->id, cursor_of(data, size));
        REQUIRE(entry_is_testable(codec->id) || whole == ENTRY_UNKNOWN);
        /* More bytes never overturn an answer. A slice's header is read from however few. */
        REQUIRE(half == ENTRY_UNKNOWN || half == whole || codec->id == AV_CODEC_ID_H264);
    }
    entry_starts_closed_gop(cursor_of(data, size));
    return 0;
}

/* The flags that the commands which encode or index share. Each function returns EXIT_DONE, or the
 * status of a fault that it has reported. */
#pragma once

#include "core/media/encoder.h"
#include "core/pack/index_writer.h"
#include "fs/cli/cli.h"

/* --index and --compression */
int cli_read_index(const struct call *call, enum index_format *format);
/* --codec, --gop and --crf. Without the first, the codec is AV_CODEC_ID_NONE. */
int cli_read_encoding(const struct call *call, struct encoding *encoding);

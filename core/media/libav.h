/* What every user of libav* needs: its statuses as our errors, and contexts that print nothing. */
#pragma once

#include "core/base/error.h"

#include <libavcodec/avcodec.h>

/* Turns a libav* status into "`what`: its text". It is EDAMAGED unless it stands for want of memory
 * or space, or for something that this FFmpeg cannot do. Returns false. */
static inline bool error_from_av(struct error *err, int status, const char *what)
{
    int code = EDAMAGED;
    if (status == AVERROR(ENOMEM) || status == AVERROR(ENOSPC))
        code = AVUNERROR(status);
    else if (status == AVERROR_PATCHWELCOME || status == AVERROR(ENOSYS))
        code = EREFUSED;
    return error_set(err, code, "%s: %s", what, av_err2str(status));
}

/* FFmpeg's log level is the host program's to set, so this context's messages are moved past every
 * level. libavformat and libswscale have no such setting. `codec` and `parameters` may be NULL. */
static inline AVCodecContext *
codec_context_new(const AVCodec *codec, const AVCodecParameters *parameters, struct error *err)
{
    AVCodecContext *context = avcodec_alloc_context3(codec);
    if (!context) {
        error_memory(err);
        return NULL;
    }
    context->log_level_offset = AV_LOG_TRACE;
    if (!parameters)
        return context;
    if (avcodec_parameters_to_context(context, parameters) < 0) {
        avcodec_free_context(&context);
        error_memory(err);
    }
    return context;
}

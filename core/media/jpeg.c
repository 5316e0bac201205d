#include "core/media/jpeg.h"

#include <assert.h>
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

enum { OUTPUT_STEP = 65536 };

/* The steps of `ffmpeg -q:v 2`: a quarter of MPEG-1's intra matrix. For the same PSNR they make
 * files about a fifth smaller than JPEG's usual tables, which are all that TurboJPEG offers.
 */
static const unsigned quantizer_steps[DCTSIZE2] = {
    8, 4, 4, 5, 6,  6,  7,  8,  //
    4, 4, 5, 6, 6,  7,  8,  9,  //
    4, 5, 6, 6, 7,  8,  8,  9,  //
    5, 5, 6, 6, 7,  8,  9,  10, //
    5, 6, 6, 7, 8,  8,  10, 12, //
    6, 6, 7, 8, 8,  10, 12, 14, //
    6, 6, 7, 8, 9,  11, 14, 17, //
    6, 7, 8, 9, 11, 14, 17, 20,
};

struct jpeg_writer {
    struct jpeg_compress_struct compressor;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    struct buffer *out;
    jmp_buf on_failure;
};

static void fail(j_common_ptr compressor)
{
    longjmp(((struct jpeg_writer *)compressor)->on_failure, 1);
}

static boolean extend_output(j_compress_ptr compressor)
{
    struct jpeg_writer *writer = (struct jpeg_writer *)compressor;
    writer->destination.next_output_byte = buffer_extend(writer->out, OUTPUT_STEP);
    writer->destination.free_in_buffer = OUTPUT_STEP;
    if (writer->out->failed)
        fail((j_common_ptr)compressor);
    return TRUE;
}

static void begin_output(j_compress_ptr compressor)
{
    extend_output(compressor);
}

static void end_output(j_compress_ptr compressor)
{
    struct buffer *out = ((struct jpeg_writer *)compressor)->out;
    out->size -= compressor->dest->free_in_buffer;
    out->data[out->size] = '\0';
}

static bool compress(struct jpeg_writer *writer, const uint8_t *pixels, int width, int height)
{
    struct jpeg_compress_struct *compressor = &writer->compressor;
    if (setjmp(writer->on_failure))
        return false;
    jpeg_create_compress(compressor);
    compressor->dest = &writer->destination;
    compressor->image_width = (JDIMENSION)width;
    compressor->image_height = (JDIMENSION)height;
    compressor->input_components = 3;
    compressor->in_color_space = JCS_RGB;
    jpeg_set_defaults(compressor);
    compressor->optimize_coding = TRUE;
    /* 4:4:4, with the same steps for luma and chroma. */
    compressor->comp_info[0].h_samp_factor = 1;
    compressor->comp_info[0].v_samp_factor = 1;
    jpeg_add_quant_table(compressor, 0, quantizer_steps, 100, TRUE);
    compressor->comp_info[1].quant_tbl_no = 0;
    compressor->comp_info[2].quant_tbl_no = 0;

    jpeg_start_compress(compressor, TRUE);
    while (compressor->next_scanline < compressor->image_height) {
        JSAMPROW row = (JSAMPROW)pixels + (size_t)compressor->next_scanline * (size_t)width * 3;
        jpeg_write_scanlines(compressor, &row, 1);
    }
    jpeg_finish_compress(compressor);
    return true;
}

bool jpeg_put(const uint8_t *pixels, int width, int height, struct buffer *out, struct error *err)
{
    assert(width > 0 && height > 0);
    if (width > JPEG_MAX_DIMENSION || height > JPEG_MAX_DIMENSION)
        return error_set(err, EREFUSED, "cannot make a JPEG: %dx%d is too large", width, height);

    struct jpeg_writer writer = {.destination = {.init_destination = begin_output,
                                                 .empty_output_buffer = extend_output,
                                                 .term_destination = end_output},
                                 .out = out};
    writer.compressor.err = jpeg_std_error(&writer.errors);
    writer.errors.error_exit = fail;
    bool ok = compress(&writer, pixels, width, height);
    jpeg_destroy_compress(&writer.compressor);
    /* With these arguments, the library can lack nothing else. */
    if (!ok)
        return error_memory(err);
    return true;
}

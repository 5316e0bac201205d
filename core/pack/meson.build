core_sources += files(
  'blob.c',
  'blob_check.c',
  'blob_writer.c',
  'index.c',
  'index_batch.c',
  'index_format.c',
  'index_paged.c',
  'index_writer.c',
  'keyframes.c',
  'pack.c',
  'pack_copier.c',
  'pack_writer.c',
)

core_sources += files(
  'avro.c',
  'avro_codec.c',
  'avro_schema.c',
  'avro_value.c',
  'avro_writer.c',
)

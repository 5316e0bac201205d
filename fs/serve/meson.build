program_sources += files(
  'content_type.c',
  'exchange.c',
  'file_reply.c',
  'hangups.c',
  'header_values.c',
  'listener.c',
  'listing_reply.c',
  'route.c',
  'web_server.c',
)

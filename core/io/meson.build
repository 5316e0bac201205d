core_sources += files(
  'folder.c',
  'folder_list.c',
  'folder_local.c',
  'folder_s3.c',
  'lines.c',
  'list_file.c',
  'list_line.c',
  'path.c',
  's3_pages.c',
)

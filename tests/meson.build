# Each name is a cmocka program, unit/test_NAME.c.
unit_tests = [
  'addresses',
  'admission',
  'avro',
  'base',
  'cache',
  'cgroup',
  'decode',
  'disk_cache',
  'http',
  'lines',
  'local',
  'mp4',
  'names',
  'pack',
  'pins',
  'read',
  'run_writing',
  'sigv4',
  'table',
  'track',
  'tree',
]

cmocka = dependency('cmocka', required: false, disabler: true)
foreach name : unit_tests
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]))
endforeach
executable('repack', 'tools/repack.c', dependencies: core)
executable('parquet_rows', 'tools/parquet_rows.c', dependencies: core)
executable('index_speed', 'tools/index_speed.c', dependencies: core, build_by_default: false)
subdir('fuzz')

# The program itself, with these calls sent to tools/starve.c.
wrapped = '''main malloc calloc realloc reallocarray strdup vasprintf tsearch json_loadb av_malloc
  av_buffer_allocz av_frame_alloc av_packet_alloc av_packet_clone av_sha_alloc avcodec_alloc_context3
  avcodec_parameters_alloc avformat_alloc_context sws_alloc_context curl_easy_init curl_multi_init
  curl_url curl_slist_append'''.split()
executable(
  'starve',
  'tools/starve.c',
  objects: program.extract_all_objects(recursive: false),
  dependencies: [core, fuse, microhttpd],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
)

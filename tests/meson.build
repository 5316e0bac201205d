# Each name is a cmocka program, unit/test_NAME.c.
unit_tests = [
  'mp4',
  'base',
  'cache',
  'fetch',
  'local',
  'store',
  'pack',
  'addresses',
  'avro',
  'table',
]

cmocka = dependency('cmocka', required: false, disabler: true)
foreach name : unit_tests
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]))
endforeach
executable('repack', 'tools/repack.c', dependencies: core)
executable('index_speed', 'tools/index_speed.c', dependencies: core, build_by_default: false)
test('names', executable('test_names', 'unit/test_names.c', '../fs/tree/names.c', dependencies: [core, cmocka]))
subdir('fuzz')

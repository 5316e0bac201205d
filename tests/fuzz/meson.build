# Each name is a libFuzzer program, fuzz_NAME.c, with the further sources that it needs.
fuzzers = {
  'avro': [],
  'blob': [],
  'dataset': [],
  'entry': [],
  'fragments': [],
  'framing': [],
  'headers': [],
  'hub': [],
  'index': [],
  'mp4': ['boxes.c'],
  'nal': [],
  'names': [],
  'pack': [],
  'parquet': [],
  'partition': [],
  'scan': [],
  'vector': [],
  'video': ['boxes.c'],
}

foreach name, more : get_option('fuzz') ? fuzzers : {}
  executable('fuzz_' + name, 'fuzz_' + name + '.c', 'fuzz.c', more, dependencies: core, link_args: '-fsanitize=fuzzer')
endforeach

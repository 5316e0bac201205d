project(
  'gopfs',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DGOPFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wvla',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wno-format-nonliteral',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

libraries = [dependency('threads')]
foreach name : ['m', 'roaring', 'snappy']
  libraries += cc.find_library(name)
endforeach
foreach name : ['zlib', 'libdeflate', 'libzstd', 'jansson', 'libcurl', 'expat', 'libavformat', 'libavcodec', 'libavutil', 'libswscale']
  libraries += dependency(name, include_type: 'system')
endforeach
top = include_directories('.')

subdir('core/base')
core_sources = []
foreach layer : ['io', 'net', 'storage', 'codec', 'media', 'pack', 'container', 'video', 'decode', 'records', 'paimon', 'write']
  subdir('core' / layer)
endforeach
subdir('fs/tree')
library_sources = []
subdir('fs/lib')
program_sources = []
subdir('fs/fuse')
subdir('fs/cli')

base = static_library('base', base_sources, include_directories: top, dependencies: libraries)
inside = static_library('inside', core_sources, library_sources, include_directories: top, dependencies: libraries)
core = declare_dependency(link_with: [inside, base], include_directories: top, dependencies: libraries)
program = executable('gopfs', program_sources, link_whole: inside, link_with: base, include_directories: top, dependencies: [libraries, fuse], install: true)
subdir('scripts/install')
subdir('tests')

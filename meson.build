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
    '-fno-semantic-interposition',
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
foreach name : ['zlib', 'libdeflate', 'libzstd', 'jansson', 'libcurl', 'expat', 'libavformat', 'libavcodec', 'libavutil', 'libswscale', 'libswresample', 'libjpeg']
  libraries += dependency(name, include_type: 'system')
endforeach
# An FFmpeg from conda has GNU libiconv beside it, whose header then hides the C library's.
if cc.get_define('_LIBICONV_VERSION', prefix: '#include <iconv.h>', dependencies: libraries) != ''
  libraries += cc.find_library('iconv', dirs: dependency('libavcodec').get_variable('libdir'))
endif
cc.has_header('uthash.h', required: true)
top = include_directories('.')

core_sources = []
foreach layer : ['base', 'io', 'net', 'storage', 'codec', 'media', 'pack', 'container', 'video', 'decode', 'records', 'paimon', 'lerobot', 'write']
  subdir('core' / layer)
endforeach
subdir('fs/tree')
library_sources = []
subdir('fs/lib')

inside = static_library('inside', core_sources, library_sources, include_directories: top, dependencies: libraries)
exports = meson.current_source_dir() / 'fs/lib/gopfs.map'
library_parts = {
  'link_whole': inside,
  'dependencies': libraries,
  'link_args': ['-Wl,--version-script=' + exports, '-Wl,-z,nodelete'],
  'link_depends': exports,
}

for_python = get_option('python')
subdir('fs/python/gopfs')
if for_python
  subdir_done()
endif

shared_library('gopfs', kwargs: library_parts, version: meson.project_version(), soversion: 0, install: true)
install_headers('fs/lib/gopfs.h')
import('pkgconfig').generate(
  name: 'gopfs',
  description: 'Video as GOPs, exact clips, frames and JSON',
  libraries: ['-L${libdir}', '-lgopfs'],
)

core = declare_dependency(link_with: inside, include_directories: top, dependencies: libraries)
fuse = dependency('fuse3', version: '>=3.14', include_type: 'system')
microhttpd = dependency('libmicrohttpd', include_type: 'system')
program_sources = []
subdir('fs/serve')
subdir('fs/fuse')
subdir('fs/cli')
# The program has the library linked in, so that a copy of the one file runs.
program = executable('gopfs', program_sources, dependencies: [core, fuse, microhttpd], install: true)

subdir('scripts/install')
subdir('tests')

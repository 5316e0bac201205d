# The package is whole in the build directory too, so that the tests import it from there.
package = ['__init__.py', '_calls.py', '_commands.py', '_library.py', '_rows.py', '_secrets.py', '_tree.py', 'py.typed']
foreach name : package
  import('fs').copyfile(name)
endforeach

package_dir = ''
if for_python
  python = import('python').find_installation(pure: false)
  python.install_sources(package, subdir: 'gopfs')
  package_dir = python.get_install_dir() / 'gopfs'
endif
shared_module('gopfs', kwargs: library_parts, install: for_python, install_dir: package_dir)

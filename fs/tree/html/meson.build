# The pages' files become string literals. Question marks are escaped because of trigraphs.
page_files = {
  'PAGE_HTML': ['page.html'],
  'PAGE_CSS': ['page.css'],
  'PAGE_JS': ['common.js', 'grid.js', 'screen.js', 'player.js', 'video.js', 'episode.js', 'page.js'],
}
literals = configuration_data()
foreach macro, names : page_files
  text = ''
  foreach name : names
    text += import('fs').read(name)
  endforeach
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
  literals.set(macro, '"' + text + '"')
endforeach
configure_file(output: 'literals.h', configuration: literals)

view_page = custom_target('view-page', output: 'page.c',
  input: files(
    'page/index.html', 'page/icon.svg', 'page/style.css',
    'page/axes.js', 'page/bands.js', 'page/cells.js', 'page/colours.js', 'page/display.js',
    'page/dom.js', 'page/enface.js', 'page/focus.js', 'page/gestures.js', 'page/hold.js',
    'page/image.js', 'page/kin.js', 'page/levels.js', 'page/look.js', 'page/main.js',
    'page/marks.js', 'page/numbers.js', 'page/pane.js', 'page/plot.js', 'page/raw.js',
    'page/readout.js', 'page/record.js', 'page/save.js', 'page/server.js', 'page/settings.js',
    'page/sliders.js', 'page/status.js', 'page/watch.js', 'page/waterfall.js'),
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'])

view_sources = [view_page, files('enface.c', 'extremes.c', 'follower.c', 'followers.c', 'frames.c',
  'guard.c', 'history.c', 'main.c', 'meaning.c', 'panel.c', 'peak.c', 'picture.c', 'recording.c',
  'reduce.c', 'routes.c', 'rows.c', 'shade.c', 'sheet.c', 'shelf.c', 'taps.c', 'waterfall.c')]

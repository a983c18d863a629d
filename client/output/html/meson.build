# The scripts share one scope, and main.js starts them.
page_parts = {
  'html_template': files('page.html'),
  'html_style': files('style/page.css', 'style/charts.css', 'style/source.css'),
  'html_script': files('script/dom.js', 'script/format.js', 'script/records.js',
    'script/address.js', 'script/table.js',
    'script/bars.js', 'script/stalls.js', 'script/roofline.js', 'script/memory.js', 'script/series.js',
    'script/charts.js', 'script/advice.js', 'script/details.js', 'script/rows.js',
    'script/source.js', 'script/run.js', 'script/launch.js', 'script/report.js', 'script/diff.js',
    'script/overview.js', 'script/main.js'),
}
embed = find_program('embed')
foreach name, inputs : page_parts
  client_sources += custom_target(input: inputs, output: name + '.c', capture: true,
    command: [embed, name, '@INPUT@'])
endforeach

client_sources = files(
  'column_table.c',
  'help.c', 'import.c', 'listings.c', 'monitoring.c', 'name_list.c', 'notice.c', 'option_table.c',
  'options.c', 'output_file.c', 'streams.c', 'table.c',
  'filters/explanation.c', 'filters/filter_options.c', 'filters/kernel_id.c',
  'filters/range_expression.c',
  'pages/csv.c', 'pages/format.c', 'pages/json.c', 'pages/narrowing.c', 'pages/printout.c',
  'pages/rank_list.c', 'pages/rows.c', 'pages/spread.c', 'pages/summary.c', 'pages/text.c',
  'code/listing.c', 'code/source_text.c', 'code/totals.c',
  'code/ranking.c', 'pages/code_tables.c', 'pages/source_csv.c', 'pages/source_page.c',
  'pages/kernel_key.c',
  'pages/csv_field.c', 'pages/stall_bar.c',
  'pages/code_json.c', 'pages/conditions_json.c', 'pages/json_writer.c',
  'report/clock_summary.c', 'report/code_store.c',
  'report/record_reader.c', 'report/report.c', 'report/writer.c',
  'rules/advice_output.c', 'rules/advisor.c', 'rules/rule_file.c', 'rules/rule_names.c',
  'rules/rulebook.c', 'rules/scope.c', 'rules/source_operands.c', 'rules/template.c',
  'sections/choice.c', 'sections/definitions.c', 'sections/library.c', 'sections/metric_list.c',
  'sections/section.c', 'sections/section_file.c', 'sections/selection.c',
  'session/catalogue.c', 'session/connection.c', 'session/daemon.c', 'session/dry_run.c',
  'session/input.c', 'session/outcome.c', 'session/process_tree.c', 'session/profile.c',
  'session/recording.c', 'session/request.c', 'session/settings.c', 'session/signals.c',
  'session/environment.c', 'session/supervisor.c', 'session/target.c',
  'session/binary_folder.c', 'session/decoding.c', 'session/source_files.c', 'session/used_code.c',
  'session/clock_reset.c', 'session/doctor.c', 'session/status.c',
  'notice_queue.c', 'session/job.c',
)
client_sources += files('results.c', 'diff/change.c', 'diff/condition.c', 'diff/diff.c',
  'diff/json.c', 'diff/pairing.c', 'diff/side.c', 'diff/text.c', 'diff/judgement.c')
subdir('trace')
subdir('timeline')
subdir('html')
client_dependencies = [proto, zlib]

client = declare_dependency(dependencies: client_dependencies,
  link_with: static_library('client', client_sources, dependencies: client_dependencies))
acu = executable('acu', 'main.c', dependencies: client, install: true)
subdir('manual')

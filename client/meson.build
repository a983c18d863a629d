client_sources = files(
  'analysis/profile/advisor.c', 'analysis/profile/launch_reader.c', 'analysis/profile/kernel_key.c',
  'analysis/profile/rank_summary.c', 'analysis/profile/rows.c', 'analysis/profile/summary.c',
  'analysis/trace/busy_time.c', 'analysis/trace/duration_totals.c', 'analysis/trace/event_filter.c',
  'analysis/trace/kernel_ranking.c', 'analysis/trace/scratch.c', 'analysis/trace/sorter.c',
  'analysis/trace/trace_order.c',
  'base/name_list.c', 'base/notice.c', 'base/output_file.c',
  'cli/conflicts.c', 'cli/filter_options.c', 'cli/option_table.c', 'cli/options.c',
  'cli/range_expression.c', 'cli/streams.c', 'cli/trace_kinds.c',
  'code/code_ranking.c', 'code/listing.c',
  'commands/clock_reset.c', 'commands/diff.c', 'commands/dispatch_counts.c', 'commands/doctor.c',
  'commands/dry_run.c', 'commands/import.c', 'commands/listings.c', 'commands/profile.c',
  'commands/rank_hook.c', 'commands/status.c',
  'connection/connection.c', 'connection/daemon.c',
  'format/format.c', 'format/json_writer.c', 'format/table.c',
  'output/diff/change.c', 'output/diff/check.c', 'output/diff/compared_report.c',
  'output/diff/json.c', 'output/diff/text.c',
  'output/html/diff_page.c', 'output/html/document.c', 'output/html/report_page.c',
  'output/profile/code_json.c', 'output/profile/conditions_json.c', 'output/profile/csv.c',
  'output/profile/details.c', 'output/profile/json.c', 'output/profile/printout.c',
  'output/profile/source_page.c', 'output/profile/summary_page.c', 'output/profile/text.c',
  'output/results.c',
  'output/timeline/counters.c', 'output/timeline/event_writer.c', 'output/timeline/groups.c',
  'output/timeline/lanes.c', 'output/timeline/overlap.c', 'output/timeline/slices.c',
  'output/timeline/timeline.c',
  'output/trace/event_page.c', 'output/trace/printout.c', 'output/trace/summary_page.c',
  'output/trace/trace_page.c',
  'report/code_store.c', 'report/record_file.c', 'report/report.c', 'report/report_source.c',
  'report/source_text.c', 'report/trace_reader.c',
  'rules/scope.c', 'rules/template.c',
  'run/binary_folder.c', 'run/decoding.c', 'run/explanation.c', 'run/process_tree.c',
  'run/recording.c', 'run/session.c', 'run/settings.c', 'run/signals.c', 'run/target.c',
  'run/device_check.c',
  'run/host_plan.c', 'run/host_reports.c', 'run/rank_socket.c', 'run/top_metrics.c',
  'sections/choice.c', 'sections/definitions.c', 'sections/library.c', 'sections/metric_list.c',
  'sections/rulebook.c', 'sections/section.c', 'sections/section_file.c', 'sections/selection.c',
)
subdir('output/html')
client_dependencies = [proto, zlib]

client = declare_dependency(dependencies: client_dependencies,
  link_with: static_library('client', client_sources, dependencies: client_dependencies))
acu = executable('acu', 'main.c', dependencies: client, install: true)
subdir('manual')

unit_sources = files('channel.c', 'demangle.c', 'requests.c', 'document.c', 'expression.c', 'guard.c',
  'launch_metrics.c', 'lease.c', 'owners.c', 'message.c', 'monitoring.c', 'report.c', 'spill.c', 'rank_summary.c',
  'alignment.c', 'estimates.c', 'repeats.c', 'series.c', 'text_format.c', 'trace.c', '../doubles/presence.c')
unit_arguments = ['-DTESTS_FOLDER="@0@"'.format(meson.project_source_root() / 'tests')]

unit_sources += files('cubin.c', 'chips.c', 'cupti_metrics.c', '../../agent/cuda/program/cubin.c',
  '../../agent/cuda/program/polling.c')
unit_sources += files('call_names.c', '../../agent/cuda/activity/call_names.c')
unit_arguments += ['-DREAL_CUPTI="@0@"'.format(cupti_folder / 'libcupti.so'),
  '-DDRIVER_DOUBLE="@0@"'.format(driver_double.full_path()),
  '-DNEWER_CUBIN="@0@"'.format(newer_cubin.full_path()),
  '-DWORKLOADS_FOLDER="@0@"'.format(meson.project_build_root() / 'tests/workloads'),
  '-DKERNELS_CUBIN="@0@"'.format(kernels_cubin.full_path())]
unit_arguments += '-DMANAGEMENT_DOUBLE="@0@"'.format(management_double.full_path())

unit_sources = files('channel.c', 'demangle.c', 'desk.c', 'expression.c', 'launch_metrics.c',
  'lease.c', 'report.c', 'spill.c', 'spread.c', 'text_format.c')
unit_sources += files('guard.c', 'lineage.c', '../doubles/presence.c')
unit_sources += files('document.c')
unit_sources += files('trace.c')
unit_arguments = ['-DTESTS_FOLDER="@0@"'.format(meson.project_source_root() / 'tests')]

unit_sources += files('cubin.c', 'cupti_metrics.c', '../../agent/cuda/cubin.c')
unit_sources += files('call_names.c', '../../agent/cuda/trace/call_names.c')
unit_arguments += ['-DREAL_CUPTI="@0@"'.format(cupti_folder / 'libcupti.so'),
  '-DKERNELS_CUBIN="@0@"'.format(kernels_cubin.full_path())]
unit_arguments += '-DMANAGEMENT_DOUBLE="@0@"'.format(management_double.full_path())

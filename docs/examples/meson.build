opencl_loader = dependency('OpenCL', required: get_option('opencl'))
if opencl_loader.found()
  executable('saxpy-opencl', 'saxpy.c', dependencies: opencl_loader)
endif
install_data('prometheus.yml', 'grafana.json', install_dir: get_option('datadir') / 'acu/monitoring')

opencl_loader = dependency('OpenCL', required: get_option('opencl'))
if opencl_loader.found()
  executable('saxpy-opencl', 'saxpy.c', dependencies: opencl_loader)
endif
if have_cuda
  executable('saxpy-cuda', 'saxpy_cuda.c', dependencies: [cuda_headers, dl])
endif
install_data('prometheus.yml', 'grafana.json', install_dir: get_option('datadir') / 'acu/monitoring')

assert(have_cuda and opencl_headers.found(), 'The tests need the CUDA toolkit and OpenCL')

nvcc = find_program(cuda_root / 'bin/nvcc')
cuda_libraries = fs.is_dir(cuda_target) ? cuda_target / 'lib' : cuda_root / 'lib64'
driver_stub = cc.find_library('cuda', dirs: cuda_libraries / 'stubs')
cupti_folder = cuda_libraries
if fs.is_dir(cuda_root / 'extras/CUPTI/lib64')
  cupti_folder = cuda_root / 'extras/CUPTI/lib64'
endif
real_cupti = cc.find_library('cupti', dirs: cupti_folder)

subdir('bench')
subdir('doubles')
subdir('fuzz')
subdir('workloads')
subdir('unit')

# One folder below the build's root, like acu, so that it finds sections/ the same way.
unit_tests = executable('unit-tests', unit_sources, c_args: unit_arguments,
  dependencies: [client, daemon, dependency('criterion', include_type: 'system')])
test('unit', unit_tests, timeout: 300)

# The copies let a build folder serve as an installation: PYTHONPATH=build/client/python.
python_modules = ['acu_report.py', 'pytest_acu.py']
foreach name : python_modules
  fs.copyfile(name)
endforeach
python_modules = files(python_modules)
subdir('acu')

if get_option('wheel')
  subdir('wheel')
endif

python_package = ['__init__.py', '_agent.py', '_block.py', '_command.py', '_diff.py', '_errors.py',
  '_frame.py', '_kernel.py', '_notebook.py', '_page.py', '_recording.py', '_report.py', '_run.py',
  '_sweep.py', 'py.typed']
foreach name : python_package
  fs.copyfile(name)
endforeach
python_package = files(python_package)

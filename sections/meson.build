section_files = [
  'ComputeWorkloadAnalysis.section',
  'CpuCounters.section',
  'LaunchStatistics.section',
  'MemoryWorkloadAnalysis.section',
  'Occupancy.section',
  'SpeedOfLight.section',
  'SpeedOfLight_RooflineChart.section',
  'SpeedOfLight_TensorRooflineChart.section',
  'chip.metrics',
  'compute.metrics',
  'cpu.metrics',
  'memory.metrics',
  'roofline.metrics',
]

# The copies let acu find them from the build folder.
foreach name : section_files
  fs.copyfile(name)
endforeach
install_data(section_files, install_dir: section_dir)

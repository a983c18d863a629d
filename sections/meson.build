section_files = [
  'ComputeWorkloadAnalysis.section',
  'CpuCounters.section',
  'Icnlink.section',
  'Icnlink_Tables.section',
  'Icnlink_Topology.section',
  'InstructionStatistics.section',
  'InternalDebug.section',
  'LaunchStatistics.section',
  'Live.section',
  'MemoryWorkloadAnalysis.section',
  'MemoryWorkloadAnalysis_Chart.section',
  'MemoryWorkloadAnalysis_Tables.section',
  'Occupancy.section',
  'PmSampling.section',
  'Professional.section',
  'Quick.section',
  'SchedulerStatistics.section',
  'SourceCounters.section',
  'SpeedOfLight.section',
  'SpeedOfLight_RooflineChart.section',
  'SpeedOfLight_TensorRooflineChart.section',
  'Systems.section',
  'WarpStateStatistics.section',
  'bottleneck.rules',
  'launch.rules',
  'memory.rules',
  'threads.rules',
  'warp_stalls.rules',
  'breakdown.metrics',
  'chip.metrics',
  'compute.metrics',
  'cpu.metrics',
  'memory.metrics',
  'nvidia_names.metrics',
  'roofline.metrics',
  'warp_states.metrics',
]

# The copies let acu find them from the build folder.
foreach name : section_files
  fs.copyfile(name)
endforeach
install_data(section_files, install_dir: section_dir)

# Scripts look for them beside bin/, as the vendor has it. A distribution's /usr is not ours to add to.
if get_option('prefix') != '/usr'
  install_symlink('sections', install_dir: '.', pointing_to: section_dir)
endif

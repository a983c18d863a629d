// What acu writes into the page. docs/reference/formats.md describes the parts that it shares
// with --json.

/** A number, or the index into `texts` of why there is none. */
type Packed = number | [number];

interface ReportIndex {
  kind: "report";
  overview: Overview;
  runs: Run[];
  texts: string[];
  kernels: Listed[];
  left_out: number;
}

type Grouping = "kernel" | "operator" | "module" | "line" | "range";

interface Overview {
  kind: "profile" | "trace";
  verdict: { title: string; evidence: string[] };
  launches: number;
  total_ns: number | null;
  time: Record<string, number> | null;
  why_no_bound: string | null;
  peaks: Record<"dram" | "fp32" | "fp64" | "tensor", number | null>;
  next_steps: {
    title: string;
    text: string;
    stake_ns: number | null;
    command: string;
    kernel: number | null;
    launch: number | null;
  }[];
  group_by: Grouping;
  groups: Record<Grouping, Row[]>;
}

/** `members` and `typical` are indices into the index's `kernels`. */
interface Row {
  label: string;
  name: string | null;
  owner: string | null;
  launches: number;
  total_ns: number | null;
  share_pct: number | null;
  bound: string | null;
  roof_pct: number | null;
  saving_ns: number | null;
  range: string | null;
  launched_by: string | null;
  counted_ns: number | null;
  dram_bytes: number | null;
  fp32_operations: number | null;
  fp64_operations: number | null;
  tensor_operations: number | null;
  members: number[];
  typical: number | null;
}

/** Names, the process, ranges, the caller and faults are indices into `texts`. */
interface Listed {
  id: number;
  name: number;
  demangled: number;
  process: number;
  shape: string;
  ranges: number[];
  /** In brief and in full, or empty. */
  caller: number[];
  duration: Packed;
  // Of a trace.
  start?: number;
  stream?: number;
  // Of a profile.
  run?: number;
  faults?: [title: number, rule: number][];
  share?: Packed;
  compute?: Packed;
  memory?: Packed;
  occupancy?: Packed;
  registers?: Packed;
}

interface Origin {
  command: string[];
  host: string;
  started_unix_us: number;
  partial: string | null;
}

interface Run extends Origin {
  tool_version: string;
  settings?: { replay_mode: string; replay_window: number; flush_caches: boolean; lock_clocks: boolean };
  devices: Device[];
  notes: { text: string; is_routine: boolean }[];
}

type Frequency = { absent: string } | { samples: number; minimum: number; maximum: number };
type Throttling = { absent: string } | { samples: number; throttled: Record<string, number> };

interface Device {
  clocks: { core_mhz: Frequency; memory_mhz: Frequency; throttling: Throttling };
  index: number;
  name: string;
  backend: string;
  chip: string;
  route: string;
  passes: number;
  attributes: Record<string, number | null>;
}

interface Column {
  name: string;
  unit: string;
  description: string;
  approximate: string;
  formula: string;
}

/** The names of two metrics. */
interface Rates {
  label: string;
  work: string;
  traffic: string;
}

/** A section's own chart. `intensity` and `work` are the captions of its axes. */
interface Roofline {
  label: string;
  intensity: string;
  work: string;
  roofs: Rates[];
  points: Rates[];
}

interface Section {
  identifier: string;
  title: string;
  description: string;
  rooflines?: Roofline[];
  tables: { label: string; rows: [label: string, name: string][] }[];
}

interface Layout {
  device: string;
  is_nvidia: boolean;
  columns: Column[];
  sections: Section[];
}

interface KernelRecord {
  layout: number;
  device: number;
  stream: number;
  passes: number;
  built_from: string;
  shared_with: string;
  /** In the order of the layout's columns. */
  values: Packed[];
  advice: Advice[];
  source_counters: SourceCounters;
  series?: Series;
}

interface Series {
  interval_ns: number | null;
  metrics: Record<string, SeriesTrack>;
}

interface SeriesTrack {
  unit?: string;
  values?: (number | null)[];
  absent?: string;
}

interface Advice {
  type: "OPT" | "INF";
  section: string | null;
  title: string;
  evidence: string;
  next_step: string;
  place: {
    text: string;
    file: string | null;
    line: number | null;
    worst_function: string;
    worst_offset: number;
  } | null;
}

interface Counts {
  executed?: number;
  thread_executed?: number;
  global_sectors?: number;
  ideal_global_sectors?: number;
  shared_wavefronts?: number;
  ideal_shared_wavefronts?: number;
  samples?: number;
  stalls?: Record<string, [samples: number, notIssued: number]>;
}

interface SourceCounters extends Counts {
  absent: Partial<Record<"counts" | "accesses" | "samples" | "assembly" | "lines", string>>;
  interval_cycles?: number;
  dropped_samples?: number;
  opcodes: (Counts & { opcode: string })[];
  lines: (Counts & { source: number; line: number })[];
  functions: { code: number; instructions: (Counts & { offset: number })[] }[];
}

interface CodeRecord {
  code: {
    demangled: string;
    mangled: string;
    subroutines: { offset: number; name: string }[];
    instructions: { offset: number; assembly?: string; source?: number; line?: number }[];
  }[];
  sources: { path: string; lines?: string[]; absent?: string; changed?: boolean }[];
}

interface Reading {
  value?: number;
  unit?: string;
  count?: number;
  absent?: string;
}

interface Change {
  a: Reading;
  b: Reading;
  difference: number | null;
  percent: number | null;
}

interface Side extends Origin {
  report: string;
  verdict?: string;
  devices: string[];
  launches: number;
  notes: string[];
}

interface Group {
  demangled: string;
  shape: string;
  device: number;
  launches: number;
}

interface Pair {
  name: string;
  label: string;
  match: string;
  a: Group | null;
  b: Group | null;
  duration: Change;
}

interface Judgement {
  condition: string;
  result: string;
  judged: number;
  remarks: { kernel: number | null; result: string; text: string }[];
}

interface Explanation {
  kernel: number;
  advice_gone: string[];
  advice_new: string[];
  waste: Record<string, Change>;
}

interface DiffIndex {
  kind: "diff";
  a: Side;
  b: Side;
  caveats: string[];
  total_duration: Change;
  matched_duration: Change;
  conditions: Judgement[];
  time: Record<string, Change>;
  explanations: Explanation[];
  descriptions: Record<string, string>;
  labels: Record<string, string>;
  kernels: Pair[];
  left_out: number;
}

// TypeScript 4.8 does not know it yet.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

// What acu writes into the page. docs/reference/formats.md describes the parts that it shares
// with --json.

/** A number, or the index into `texts` of why there is none. */
type Packed = number | [number];

interface ReportIndex {
  kind: "report";
  runs: Run[];
  texts: string[];
  kernels: Listed[];
  left_out: number;
}

/** Names, the process, ranges and the titles of faults are indices into `texts`. */
interface Listed {
  id: number;
  run: number;
  name: number;
  demangled: number;
  process: number;
  shape: string;
  ranges: number[];
  faults: number[];
  duration: Packed;
  share: Packed;
  compute: Packed;
  memory: Packed;
  occupancy: Packed;
  registers: Packed;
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
}

interface Advice {
  type: "OPT" | "INF";
  section: string | null;
  title: string;
  evidence: string;
  next_step: string;
  place: { text: string; file: string | null; line: number | null; function: string; offset: number } | null;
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

interface DiffIndex {
  kind: "diff";
  a: Side;
  b: Side;
  caveats: string[];
  total_duration: Change;
  matched_duration: Change;
  conditions: Judgement[];
  descriptions: Record<string, string>;
  kernels: Pair[];
  left_out: number;
}

// TypeScript 4.8 does not know it yet.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

// The data that the C files write into the page. Times are in nanoseconds, and instants count from
// the job's start. Only the type checker reads this file.

interface Job {
    id: string; slurm: string; program: string; state: string; version: string;
    ranks: number; startMs: number; first: number; last: number;
    messages: number; bytes: number; networkBytes: number; lost: number; lossUnknown: boolean;
    /** What a problem must cost, however short the run. */
    leastCost: number; totals: boolean;
}

/** `waits` is indexed by timed_cause_t. */
interface Timed { mpi: number; waits: number[]; }

interface Rank extends Timed {
    rank: number; host: number; cpus: string; numa: string; rails: string;
    state: string; cut: string; timed: boolean; lost: number; messages: number; bytes: number;
    /** How much of the run's beginning its lost records cover. */
    blind: number;
    /** How much of the run's end comes after its recording was cut. */
    tail: number;
    /** How long it could run and had no core, or -1. */
    coreWait: number;
}

interface Site extends Timed {
    call: string; comm: string; function: string; site: string; count: number; counted: boolean;
    estimated: boolean;
    bytes: number;
}

interface Place { from: number; to: number; rank: number; }

interface Finding {
    kind: string; problem: boolean; title: string; evidence: string[]; advice: string[];
    site: string; cost: number; place?: Place;
    /** Where the cause lies: ranks by their numbers, and lanes by their indices. */
    ranks: number[]; lanes: number[];
}

/** What is unknown is left out. */
interface Efficiency {
    parallel?: number; balance?: number; serialisation?: number; transfer?: number;
    measured: number; startStop: number; ideal?: number; obstacle?: string;
}

/** As timed_health_t, with -1 for what is unknown. */
interface RailHealth {
    speed: number; segments: number; retransmits: number; rtt: number; foreign: number;
    lacksForeign: boolean; drops: number; errors: number;
}

interface Rail {
    host: number; name: string; numa: number; data: number; control: number; sending: number;
    /** Bytes a second, or 0. */
    rate: number;
    gaps: number[]; idle: number[]; promises: number; held: number; promised: number;
    blamed: boolean; health?: RailHealth;
}

interface SizeClass {
    network: boolean; limit: number; above: boolean; count: number; bytes: number;
    phases: number[]; median: number; p99: number;
}

interface LaneData {
    name: string; host: number; lastHost: number;
    /** Its last rank, or -1 for a rail. */
    rank: number;
    /** By timed_mark_kind_t, a character for each bin. */
    levels: string[];
    /** By timed_health_kind_t, thousandths for each of some equal steps of the run, or none. */
    health: (number | null)[][];
}

interface TimelineData {
    base: number; bin: number; period: number; width: number;
    ranksPerLane: number; hostsPerLane: number;
    lanes: LaneData[]; marks: number[]; arrows: number[];
}

interface Data {
    job: Job; hosts: string[]; ranks: Rank[]; sites: Site[]; findings: Finding[];
    coverage: { kind: string; hole: boolean; text: string }[];
    rails: Rail[]; sizes: SizeClass[]; timeline: TimelineData; efficiency: Efficiency;
    matrix: { side: number; group: number; measures: number[][] };
}

// What the scripts make of it.

interface Span { from: number; to: number; }

interface Mark extends Span { kind: number; site: number; peer: number; amount: number; }

/** Its strips lie between its own `height` and its `bottom`. */
interface Lane extends LaneData {
    index: number; marks: Mark[]; top: number; height: number; bottom: number; exact: boolean;
}

interface Arrow extends Span {
    source: Lane; target: Lane; sender: number; receiver: number; site: number;
    /** Null unless the program chose it. */
    tag: number | null;
    bytes: number; protocol: number; wire: number | null; asked: number | null; delivered: boolean;
}

/** A colour's class, and what it stands for. */
type Key = [string, string];

interface Column<Row> {
    name: string;
    /** What it is sorted by, and unless there is `show`, what it shows. */
    value(row: Row): number | string;
    show?(value: number, row: Row): string | Node;
    /** A second line. */
    below?(row: Row): string;
    wide?: boolean;
}

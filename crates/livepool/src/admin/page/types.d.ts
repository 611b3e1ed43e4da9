// The parts of the API's replies that the page reads. `openapi.json` has them whole.

type Latency = { mean: number; p50: number; p95: number; p99: number };
type Level = "trouble" | "warning" | "ok" | "idle" | "stopped";
type Settings = Record<string, string | number | boolean> & { core_size: number; max_size: number };

interface Interval {
  utilisation: number;
  submitted_rate: number;
  completed_rate: number;
  rejected_rate: number;
  expired_rate: number;
  wait_seconds: Latency | null;
  run_seconds: Latency | null;
}

interface Sample extends Interval {
  time: string;
  threads: number;
  active: number;
  core_size: number;
  max_size: number;
  thread_limit: number | null;
  queued: number;
  /** The console's history lacks it where an earlier release wrote that. */
  waiting?: number;
  queue_capacity: number | "unbounded";
}

interface Description {
  name: string;
  version: number;
  settings: Settings;
  layers: Record<string, string>;
  expires: Record<string, string>;
  yielding: string | null;
  warnings: string[];
}

interface Pool extends Description {
  stats: Record<string, number>;
  recent: Interval | null;
  trend: { completed_rate: number[] };
  sizing: { last_move: { text: string } | null } | null;
  fleet?: { instances: number; max_size: number; queue_capacity: number | "unbounded" };
  firing: string[];
  health: { level: Level; reason: string | null };
}

type ChangedSetting = { pool?: string | null; key: string; old: string; new: string; expires?: string | null };
type Amended = Description & { changes: ChangedSetting[] };
type Advice = { text: string; settings: Record<string, string> };
type Task = { name: string | null; location: string; running_for_seconds: number };
type PoolWorker = { thread: string; task: Task | null };

interface Change {
  number: number;
  time: string;
  pool: string;
  origin: string;
  from: string | null;
  changes: ChangedSetting[];
  undoes: number | null;
  undone: boolean;
}

type Changes = { changes: Change[]; undoable: number | null };
type Alert = { rule: string; status: string; pool: string | null; time: string; summary: string; folded: number };
type Channel = { name: string; sent: number; failed: number; dropped: number; queued: number; last_error: string | null };
type Alerts = { enabled: boolean; firing: Alert[]; recent: Alert[]; channels: Channel[] };

interface Status {
  service: string | null;
  instance: string | null;
  time: string;
  access: "change" | "needs_token" | "read_only";
  source: { name: string; error: string | null } | null;
  warnings: string[];
}

/** One page. Each refresh gives it the server's status. */
interface View<S = Status> {
  title: string;
  element: HTMLElement;
  refresh(status: S): Promise<void>;
}

/** What the frame asks of a service's page, or of the console's. */
interface Site<S> {
  route(parts: string[]): View<S>;
  showStatus(status: S): void;
  /** What to show in place of a view while the server wants a token. */
  locked(): HTMLElement;
}

/** Where a form's edits go. */
type EditorQuery = { dry_run?: boolean; version?: number };

interface EditorTarget<Answer> {
  /** The controls that say how a change is to be made. */
  options: HTMLElement;
  send(query: EditorQuery, values: object): Promise<Answer>;
  describe(preview: Answer): (Node | string | false)[];
  applied(answer: Answer): void;
}

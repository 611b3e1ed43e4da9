// Generated from `livepool-messages`. CONTRIBUTING.md says how to renew it.

declare namespace Api {
  type Access = "change" | "needs_token" | "read_only";
  type Advice = { kind: string; settings: Record<string, string>; text: string };
  type Alert = { changes: Array<AlertChange>; folded: number; instance: string; instances?: Array<string>; pool: string | null; rule: string; service: string; settings: Settings | null; stats: AlertStats | null; status: "firing" | "resolved"; summary: string; tasks: Array<Task>; text: string; threshold: number; time: string; value: number };
  type AlertChange = { key: string; new: string; old: string; origin: string };
  type AlertStats = { active: number | null; in_use: number | null; kind: Kind; limit: number | null; queued: number | null; threads: number | null; waiting: number | null };
  type Alerts = { channels: Array<Channel>; enabled: boolean; firing: Array<Alert>; recent: Array<Alert> };
  type Change = { changes: Array<ChangedSetting>; from: string | null; number: number; origin: "code" | "document" | "admin" | "expiry"; pool: string; time: string; undoes: number | null; undone: boolean };
  type ChangedSetting = { expires: string | null; key: string; new: string; old: string };
  type Changes = { changes: Array<Change>; dropped: number; undoable: number | null };
  type Channel = { dropped: number; failed: number; last_error: string | null; name: string; queued: number; retries: number; sent: number };
  type Description = { expires: Record<string, string>; expressions?: Record<string, string>; has_fixed_size: boolean; incarnation: number; kind: Kind; layers: Record<string, "built_in" | "defaults" | "code" | "document" | "override">; name: string; settings: Settings; version: number; warnings: Array<string>; yielding: string | null };
  type Group = { in_use: number; name: string; queued: number; waiting: number };
  type Health = { level: Level; reason: string | null };
  type Interval = { busy_threads: number | null; completed_rate: number | null; expired_rate: number | null; failed_rate: number | null; rejected_rate: number | null; run_seconds: Latency | null; seconds: number; submitted_rate: number | null; utilisation: number | null; wait_seconds: Latency | null };
  type Kind = "threads" | "limit" | "external";
  type Latency = { mean: number; p50: number; p95: number; p99: number };
  type Level = "stopped" | "idle" | "ok" | "warning" | "trouble";
  type Pool = { expires: Record<string, string>; expressions?: Record<string, string>; firing: Array<string>; groups: Array<Group>; has_fixed_size: boolean; health: Health; incarnation: number; kind: Kind; layers: Record<string, "built_in" | "defaults" | "code" | "document" | "override">; name: string; recent: Interval | null; settings: Settings; sizing: Sizing | null; state: string; stats: Stats; trend: Trend; version: number; warnings: Array<string>; yielding: string | null };
  type Sample = { active: number | null; busy_threads: number | null; completed_rate: number | null; core_size: number | null; expired_rate: number | null; failed_rate: number | null; in_use: number | null; limit: number | null; max_size: number | null; queue_capacity: number | string | null; queued: number | null; rejected_rate: number | null; run_seconds: Latency | null; seconds: number; submitted_rate: number | null; thread_limit: number | null; threads: number | null; time: string; utilisation: number | null; wait_seconds: Latency | null; waiting: number | null };
  type SettingValue = string | number | boolean;
  type Settings = Record<string, SettingValue>;
  type SizeMove = { from: number; reason: string; text: string; to: number };
  type Sizing = { last_move: SizeMove | null };
  type Source = { error: string | null; failures: number; healthy: boolean; loaded: string | null; name: string };
  type Stats = { active: number | null; caller_ran: number | null; cancelled: number | null; completed: number | null; discarded: number | null; expired: number | null; failed: number | null; futures: number | null; in_use: number | null; limit: number | null; longest_running_seconds: number | null; panicked: number | null; peak_threads: number | null; queued: number | null; recent_peak_threads: number | null; refused: number | null; rejected: number | null; run_timeouts: number | null; submitted: number | null; thread_failures: number | null; thread_limit: number | null; threads: number | null; waiting: number | null };
  type Status = { access: Access; actor?: string | null; instance: string | null; livepool: string; service: string | null; source: Source | null; time: string; warnings: Array<string> };
  type Task = { location: string; name: string | null; running_for_seconds: number; weight: number };
  type Trend = { completed_rate: Array<number>; utilisation_percent: Array<number> };
  type Worker = { task: Task | null; thread: string };
}

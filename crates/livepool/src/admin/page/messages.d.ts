// Generated from `livepool-messages`. CONTRIBUTING.md says how to renew it.

declare namespace Api {
  type Access = "change" | "needs_token" | "read_only";
  type Advice = { kind: string; settings: Record<string, string>; text: string };
  type Alert = { changes: Array<AlertChange>; folded: number; instance: string; pool: string | null; rule: string; service: string; settings: Settings | null; stats: AlertStats | null; status: "firing" | "resolved"; summary: string; tasks: Array<Task>; text: string; threshold: number; time: string; value: number };
  type AlertChange = { key: string; new: string; old: string; origin: string };
  type AlertStats = { active: number; queued: number; threads: number; waiting: number };
  type Alerts = { channels: Array<Channel>; enabled: boolean; firing: Array<Alert>; recent: Array<Alert> };
  type Change = { changes: Array<ChangedSetting>; from: string | null; number: number; origin: "code" | "document" | "admin" | "expiry"; pool: string; time: string; undoes: number | null; undone: boolean };
  type ChangedSetting = { expires: string | null; key: string; new: string; old: string };
  type Changes = { changes: Array<Change>; undoable: number | null };
  type Channel = { dropped: number; failed: number; last_error: string | null; name: string; queued: number; retries: number; sent: number };
  type Description = { expires: Record<string, string>; layers: Record<string, "built_in" | "defaults" | "code" | "document" | "override">; name: string; settings: Settings; version: number; warnings: Array<string>; yielding: string | null };
  type Health = { level: Level; reason: string | null };
  type Interval = { busy_threads: number; completed_rate: number; expired_rate: number; rejected_rate: number; run_seconds: Latency | null; seconds: number; submitted_rate: number; utilisation: number; wait_seconds: Latency | null };
  type Latency = { mean: number; p50: number; p95: number; p99: number };
  type Level = "stopped" | "idle" | "ok" | "warning" | "trouble";
  type Pool = { expires: Record<string, string>; firing: Array<string>; health: Health; layers: Record<string, "built_in" | "defaults" | "code" | "document" | "override">; name: string; recent: Interval | null; settings: Settings; sizing: Sizing | null; state: string; stats: Stats; trend: Trend; version: number; warnings: Array<string>; yielding: string | null };
  type Sample = { active: number; busy_threads: number; completed_rate: number; core_size: number; expired_rate: number; max_size: number; queue_capacity: number | string; queued: number; rejected_rate: number; run_seconds: Latency | null; seconds: number; submitted_rate: number; thread_limit: number | null; threads: number; time: string; utilisation: number; wait_seconds: Latency | null; waiting: number };
  type SettingValue = string | number | boolean;
  type Settings = Record<string, SettingValue>;
  type SizeMove = { from: number; reason: string; text: string; to: number };
  type Sizing = { last_move: SizeMove | null };
  type Source = { error: string | null; failures: number; healthy: boolean; loaded: string | null; name: string };
  type Stats = { active: number; caller_ran: number; cancelled: number; completed: number; discarded: number; expired: number; longest_running_seconds: number; panicked: number; peak_threads: number; queued: number; recent_peak_threads: number; refused: number; rejected: number; run_timeouts: number; submitted: number; thread_failures: number; thread_limit: number; threads: number; waiting: number };
  type Status = { access: Access; actor?: string | null; instance: string | null; livepool: string; service: string | null; source: Source | null; time: string; warnings: Array<string> };
  type Task = { location: string; name: string | null; running_for_seconds: number };
  type Trend = { completed_rate: Array<number>; utilisation_percent: Array<number> };
  type Worker = { task: Task | null; thread: string };
}

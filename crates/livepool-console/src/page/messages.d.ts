// Generated from `livepool-messages`. CONTRIBUTING.md says how to renew it.

declare namespace ConsoleApi {
  type App = { environment: string; instances: number; is_behind: boolean; lagging: number; name: string; needs_approval: boolean; proposals: number; role: Role | null; rollout: Rollout | null; sends_alerts: boolean; silent: number; team: string; troubled: number; version: number };
  type AppStatus = { alert_warnings: Array<string>; environment: string; instances: number; is_behind: boolean; is_full: boolean; is_text_only: boolean; lagging: number; name: string; needs_approval: boolean; proposals: number; retention_seconds: number; role: Role | null; rollout: Rollout | null; sends_alerts: boolean; silent: number; team: string; time: string; troubled: number; version: number };
  type AuditEntry = { action: string; actor: string; app: string; changes: Array<Difference>; number: number; reason: string; subject: string; time: string };
  type Caller = { app: string | null; has_users: boolean; is_session: boolean; is_storage_failing: boolean; livepool: string; role: Role | null; time: string; user: string };
  type Difference = { expires?: string | null; key: string; new: string; old: string; pool: string | null };
  type FleetBudget = { demand: number; floors: number; instances: number; kept: number; reserved: number; size: number; warnings: Array<string> };
  type FleetPool = { budget?: FleetBudget | null; expressions?: Record<string, string>; fleet: FleetSizes; has_fixed_size: boolean; health: Health; instances?: Array<InstancePool> | null; kind: Kind; layers: Record<string, string>; name: string; recent: Rates | null; refusals?: Refusals | null; settings: Record<string, SettingValue>; settings_differ: boolean; stats: FleetStats; trend?: FleetTrend | null; version: number; written: Record<string, string> };
  type FleetSizes = { core_size: number | null; instances: number; max_size: number | null; queue_capacity: SettingValue | null };
  type FleetStats = { active: number | null; cancelled: number | null; completed: number | null; expired: number | null; failed: number | null; futures: number | null; in_use: number | null; limit: number | null; panicked: number | null; queued: number | null; rejected: number | null; run_timeouts: number | null; submitted: number | null; thread_limit: number | null; threads: number | null; waiting: number | null };
  type FleetTrend = { completed_rate: Array<number>; utilisation_percent: Array<number> };
  type Group = { failed: number | null; rejected: number; tasks: number; timed_out: number; wait_p95_seconds: number | null; waiting: number };
  type Health = { level: Level; reason: string | null };
  type Instance = { error: string | null; expected: number | null; is_first: boolean; name: string; override: InstanceOverride | null; seen: string; standing: Standing; troubled: number; version: number | null };
  type InstanceOverride = { author: string; expires: string; fits: boolean; pools: Record<string, Record<string, SettingValue | null>>; reason: string; values: Array<OverriddenValue> };
  type InstancePool = { budget?: InstanceShare | null; has_fixed_size: boolean; health: Health; kind: Kind; name: string; outlier?: Array<string> | null; recent: Rates; running?: Array<Task> | null; settings: Record<string, SettingValue>; stats: FleetStats; warnings: Array<string> };
  type InstanceShare = { demand: number; holding: number; share: number };
  type Kind = "threads" | "limit" | "external";
  type Latency = { mean: number; p50: number; p95: number; p99: number };
  type Level = "stopped" | "idle" | "ok" | "warning" | "trouble";
  type ListedToken = { app: string; created: string; expires: string | null; id: number; name: string; role: string; roles: Record<string, Role> };
  type Named = { count: number; names: Array<string> };
  type OverriddenValue = { author: string; expires: string; key: string; pool: string; reason: string; value: SettingValue };
  type Plan = { changes: Array<Difference>; dry_run: boolean; first?: Named | null; instances: Named; later_steps?: Array<string>; name?: string; number?: number | null; report_only?: number; settings?: Record<string, SettingValue> | null; state: PlanState; version: number; warnings: Array<string> };
  type PlanState = "proposed" | "staging" | "released" | "unchanged" | "override";
  type PoolComparison = { first: Group; is_worse: boolean; name: string; others: Group };
  type Rates = { busy_threads: number | null; completed_rate: number | null; expired_rate: number | null; failed_rate: number | null; rejected_rate: number | null; run_seconds: Latency | null; submitted_rate: number | null; utilisation: number | null; wait_seconds: Latency | null };
  type Refusals = { error: string; instances: Named };
  type Role = "viewer" | "operator" | "administrator";
  type Rollout = { state: VersionState; version: number };
  type SettingValue = string | number | boolean;
  type StageProgress = { first: Named; pools: Array<PoolComparison>; step: number; steps: Array<string>; watch_seconds: number; watched_seconds: number };
  type Standing = "lagging" | "silent" | "current" | "reports_only";
  type Task = { location: string; name: string | null; running_for_seconds: number; weight: number };
  type Version = { approver: string | null; author: string; base: number; changes: Array<Difference>; decided: string; more_changes: number; number: number; outcome: string | null; person: string; reason: string | null; restores: number | null; stage: StageProgress | null; state: VersionState; time: string };
  type VersionState = "proposed" | "rejected" | "staging" | "held" | "released" | "rolled_back";
  type VersionWithText = { approver: string | null; author: string; base: number; changes: Array<Difference>; decided: string; more_changes: number; number: number; outcome: string | null; person: string; reason: string | null; restores: number | null; stage: StageProgress | null; state: VersionState; text: string; time: string; warnings: Array<string> };
}

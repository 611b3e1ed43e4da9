// The parts of the console's replies that its page reads. The admin page's types hold here too.

type Role = "viewer" | "operator" | "administrator";
type VersionState = "proposed" | "rejected" | "staging" | "held" | "released" | "rolled_back";
type Named = { count: number; names: string[] };

interface Caller {
  time: string;
  user: string;
  is_session: boolean;
  /** In every application. */
  role: Role | null;
  has_users: boolean;
}

interface App {
  name: string;
  team: string;
  environment: string;
  needs_approval: boolean;
  version: number;
  role: Role;
  instances: number;
  lagging: number;
  silent: number;
  troubled: number;
  rollout: { version: number; state: VersionState } | null;
  proposals: number;
}

/** What each of an application's views is given. */
type Scene = App & { time: string; retention_seconds: number; user: string; mayChange: boolean; warnings?: string[] };

interface Plan {
  version: number;
  number?: number | null;
  state: VersionState | "unchanged" | "override";
  changes: ChangedSetting[];
  warnings: string[];
  settings?: Settings | null;
  instances: Named;
  first?: Named | null;
  report_only?: number;
}

type Group = { tasks: number; rejected: number; timed_out: number; wait_p95_seconds: number | null; waiting: number };

interface Version {
  number: number;
  base: number;
  state: VersionState;
  author: string;
  person: string;
  approver: string | null;
  time: string;
  restores: number | null;
  reason: string | null;
  outcome: string | null;
  changes: ChangedSetting[];
  more_changes: number;
  stage: {
    first: Named;
    watch_seconds: number;
    watched_seconds: number;
    pools: { name: string; first: Group; others: Group; is_worse: boolean }[];
  } | null;
}

interface Instance {
  name: string;
  standing: "lagging" | "silent" | "current" | "reports_only";
  seen: string;
  version: number | null;
  expected: number | null;
  is_first: boolean;
  troubled: number;
  error: string | null;
  override: { author: string; reason: string; expires: string; pools: Record<string, Settings>; fits: boolean } | null;
}

/** One pool on one instance. It has the name of whichever the list does not say. */
type Member = Pick<Pool, "name" | "settings" | "stats" | "recent" | "health"> & { outlier?: string[]; running?: Task[] };
type FleetPool = Pool & { written: Record<string, string>; settings_differ: boolean; instances: Member[] };
type ListedToken = { id: number; name: string; app: string; role: string; created: string; expires: string | null };
type AuditEntry = { number: number; time: string; actor: string; app: string; action: string; subject: string; reason: string; changes: ChangedSetting[] };

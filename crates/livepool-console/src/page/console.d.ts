// The console's replies, from `messages.d.ts`, narrowed where the page knows more. The admin page's types hold here too.

type Role = ConsoleApi.Role;
type VersionState = ConsoleApi.VersionState;
type Named = ConsoleApi.Named;
type Caller = ConsoleApi.Caller;
type App = ConsoleApi.App;
type Group = ConsoleApi.Group;
type Version = ConsoleApi.Version;
type Instance = ConsoleApi.Instance;
type ListedToken = ConsoleApi.ListedToken;
type AuditEntry = ConsoleApi.AuditEntry;
type Plan = Omit<ConsoleApi.Plan, "settings"> & { settings?: Settings | null };
type Member = Omit<ConsoleApi.InstancePool, "settings" | "outlier"> & { settings: Settings; outlier?: string[] };
type PoolChange = Change & Pick<ConsoleApi.Version, "state" | "reason" | "outcome">;
type FleetPool = Pool & Pick<ConsoleApi.FleetPool, "written" | "settings_differ" | "budget" | "refusals"> & { instances: Member[] };

/** What each of an application's views is given. */
type AppContext = ConsoleApi.AppStatus & { user: string; mayChange: boolean; warnings?: string[] };

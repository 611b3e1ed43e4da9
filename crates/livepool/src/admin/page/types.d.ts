// The API's replies, from `messages.d.ts`, widened where the console's page passes its own to the same modules.

type Latency = Api.Latency;
type Level = Api.Level;
type Kind = Api.Kind;
type Settings = Api.Settings & { max_size: number };
type Interval = Api.Interval;
type Description = Omit<Api.Description, "settings" | "layers" | "incarnation"> & { settings: Settings; layers: Record<string, string>; incarnation?: number };

/** The console's history lacks `waiting` where an earlier release wrote that. */
type Sample = Omit<Api.Sample, "waiting"> & { waiting?: number | null };

type Pool = Omit<Api.Pool, keyof Description> & Description & {
  fleet?: { instances: number; max_size: number | null; queue_capacity: number | "unbounded" | null };
};

type ChangedSetting = Omit<Api.ChangedSetting, "expires"> & { pool?: string | null; expires?: string | null; isLasting?: boolean };
type Amended = Description & { changes: ChangedSetting[] };
type Advice = Api.Advice;
type Task = Api.Task;
type PoolWorker = Api.Worker;
type Change = Api.Change;
type Changes = Api.Changes;
type Alert = Api.Alert;
type Channel = Api.Channel;
type Alerts = Api.Alerts;
type Status = Api.Status;

/** One page. Each refresh gives it the server's status. */
interface View<S = Status> {
  title: string;
  element: HTMLElement;
  refresh(status: S): Promise<void>;
}

/** What the frame asks of a service's page, or of the console's. */
interface Site<S> {
  route(parts: string[]): View<S>;
  /** Returns something that differs whenever who is signed in does. */
  showStatus(status: S): string;
  /** What to show in place of a view while the server wants a token. */
  locked(refusal: Error & { status: number }): HTMLElement;
}

/** Where a form's edits go. */
type EditorQuery = { dry_run?: boolean; version: number; incarnation?: number; for?: string };

interface EditorTarget<Answer> {
  /** The controls that say how a change is to be made. */
  options?: HTMLElement;
  /** Whether a change may have an end, or must. */
  expiry?: "optional" | "required";
  send(query: EditorQuery, values: object): Promise<Answer>;
  describe(preview: Answer): (Node | string | false)[];
  /** Returns the pool as it is now, where the answer says so. */
  applied(answer: Answer, before: Description): Description | void;
}

/** What a form is told at each refresh, besides its pool. */
interface EditorState {
  time: string;
  mayChange: boolean;
  /** Why the server would refuse any change now. */
  obstacle?: string | false | null;
  /** Whatever else a preview depends on. */
  basis?: unknown;
}

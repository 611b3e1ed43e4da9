// The server writes `settings.js` from the declarations of the settings.

/** For each kind, each setting's key, its label, and its choices or an example. */
export const FIELDS: Record<Api.Kind, [string, string, string[] | string][]>;

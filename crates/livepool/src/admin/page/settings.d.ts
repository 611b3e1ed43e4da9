// The server writes `settings.js` from the declarations of the settings.

/** Each setting's key, its label, and its choices or an example. */
export const FIELDS: [string, string, string[] | string][];

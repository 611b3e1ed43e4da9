// Checks the dashboard against Grafana's published schema, which comes as TypeScript types.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

import ts from "typescript";

const file = "target/dashboard.ts";
mkdirSync("target", { recursive: true });
writeFileSync(
  file,
  `import type { Dashboard } from "@grafana/schema";
// JSON has an enum's values, where TypeScript wants its members.
type AsJson<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: AsJson<T[K]> } : T;
const dashboard: AsJson<Dashboard> = ${readFileSync("monitoring/dashboard.json", "utf8")};`,
);
const program = ts.createProgram([file], {
  strict: true,
  skipLibCheck: true,
  types: [],
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
});
for (const { messageText } of ts.getPreEmitDiagnostics(program)) {
  console.error(`monitoring/dashboard.json: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
  process.exitCode = 1;
}

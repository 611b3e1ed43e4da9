import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  { files: ["crates/*/src/**"], languageOptions: { globals: globals.browser } },
  { files: ["crates/*/tests/**", "scripts/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];

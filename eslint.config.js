import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig(globalIgnores([".venv/", "dist/"]), {
  files: ["em/**/*.js"],
  extends: [js.configs.recommended],
  languageOptions: { globals: globals.browser },
  rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
});

// For the console's script. `.ci/run` copies both to where it has installed ESLint.
import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { languageOptions: { globals: globals.browser } }];

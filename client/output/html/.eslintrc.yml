root: true
extends: eslint:recommended
env: { browser: true }
parserOptions: { ecmaVersion: 2018 }
rules:
  # The scripts share one scope, which only the type checker sees whole.
  no-undef: off
  no-unused-vars: [error, { vars: local }]
  no-redeclare: [error, { builtinGlobals: true }]
  eqeqeq: error
  no-shadow: error
  no-var: error
  prefer-const: error
  no-eval: error
  no-restricted-properties: [error, { property: innerHTML }, { property: insertAdjacentHTML }]
  indent: [error, 2]
  max-len: [error, 100]
  quotes: [error, double]
  semi: error

rules:
  at-rule-no-unknown: true
  block-no-empty: true
  color-no-invalid-hex: true
  declaration-block-no-duplicate-properties: true
  declaration-block-no-shorthand-property-overrides: true
  declaration-property-value-no-unknown: true
  function-no-unknown: true
  media-feature-name-no-unknown: true
  no-duplicate-selectors: true
  property-no-unknown: true
  selector-pseudo-class-no-unknown: true
  selector-pseudo-element-no-unknown: true
  selector-type-no-unknown: true
  unit-no-unknown: true

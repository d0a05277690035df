%YAML 1.1
---
base: &base {on: yes, size: 0x1F, ratio: 1.5e3, none: ~, day: 2030-01-31}
merged:
  <<: [*base]
  size: !!str 010
text: |+
  two
   lines

folded: >-
  one
  line
list: ["a\0\u2028", 'it''s', !!binary YQ==, [], {}]
---
- 1: -0.0

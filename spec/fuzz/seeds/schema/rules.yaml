type: object
x-kubernetes-validations:
- {rule: self.l + oldSelf.l == self.l, fieldPath: ".m['k']", messageExpression: "string(self.t + self.d)"}
- {rule: "oldSelf.?a__dash__b.orValue(b'') == self.a__dash__b", optionalOldSelf: true, reason: FieldValueForbidden}
properties:
  a-b: {type: string, format: byte}
  t: {type: string, format: date}
  d: {type: string, format: duration}
  m: {type: object, additionalProperties: {type: number, x-kubernetes-validations: [{rule: self > oldSelf}]}}
  l:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [k]
    items: {type: object, properties: {k: {type: integer}}, x-kubernetes-validations: [{rule: self.k > 1}]}
---
{a-b: YQ==, t: "2020-01-01", d: 3 days, m: {k: 1}, l: [{k: 1}, {k: 2}]}
---
{m: {k: 2.5}, l: [{k: 3}, {k: 1}]}

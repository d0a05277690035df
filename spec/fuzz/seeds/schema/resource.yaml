type: object
required: [spec]
properties:
  spec:
    type: object
    x-kubernetes-validations: [{rule: "true"}]
    properties:
      size: {type: integer, minimum: 0, maximum: 9, exclusiveMaximum: true, multipleOf: 2, default: 2}
      tags: {type: array, x-kubernetes-list-type: set, maxItems: 3, items: {type: string, enum: [a, b]}}
      ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {type: object, properties: {id: {x-kubernetes-int-or-string: true}}}}
      inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: a.io/v1
kind: A
metadata: {name: a, generateName: b-, namespace: c, labels: {a.io/b: c}, annotations: {a: b}, finalizers: [a.io/b], ownerReferences: [{apiVersion: v1, kind: B, name: b, uid: u, controller: true}]}
spec: {tags: [a, a], ports: [{id: 1}, {id: 1}], inner: {apiVersion: v1, kind: B, metadata: {}}, extra: null}
status: {size: 1}

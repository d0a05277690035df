allOf: [{$ref: "#/components/schemas/a"}]
components:
  a:
    type: object
    minProperties: 1
    additionalProperties: {oneOf: [{type: number}, {type: array, nullable: true}], not: {enum: [1.5]}}
    properties: {next: {$ref: "#/components/schemas/a"}, list: {type: array, items: {anyOf: [{format: cidr}, {format: duration}]}}}
---
{next: {next: {list: {}}}, x: 1.5, z: null, list: [10.0.0.0/8, 1h]}
---
[{op: add, path: /next/list, value: {}}]

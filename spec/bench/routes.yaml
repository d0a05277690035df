# HTTP routes in the manner of Gateway API: unions, references and paths, held together by rules.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: httproutes.bench.example.com }
spec:
  group: bench.example.com
  scope: Namespaced
  names: { kind: HTTPRoute, plural: httproutes }
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            properties:
              parentRefs:
                type: array
                maxItems: 32
                x-kubernetes-validations:
                - message: a section of a parent may be named only once
                  rule: >-
                    self.all(a, self.exists_one(b, a.kind == b.kind && a.name == b.name &&
                    has(a.sectionName) == has(b.sectionName) &&
                    (!has(a.sectionName) || a.sectionName == b.sectionName)))
                items:
                  type: object
                  required: [name]
                  properties:
                    kind: { type: string, maxLength: 63, default: Gateway }
                    name: &name { type: string, minLength: 1, maxLength: 253 }
                    sectionName: *name
              hostnames:
                type: array
                maxItems: 16
                items:
                  type: string
                  maxLength: 253
                  pattern: ^(\*\.)?[a-z0-9.-]+$
                  x-kubernetes-validations: [{ rule: "!isIP(self)" }]
              rules:
                type: array
                maxItems: 16
                x-kubernetes-validations:
                - rule: self.map(r, size(r.matches)).sum() <= 128
                items:
                  type: object
                  x-kubernetes-validations:
                  - message: a rule that redirects has no backends
                    rule: >-
                      !has(self.backendRefs) || !has(self.filters) ||
                      !self.filters.exists(f, has(f.requestRedirect))
                  - message: replacing a prefix needs one match, of a prefix
                    rule: >-
                      !has(self.filters) ||
                      !self.filters.exists(f, f.?urlRewrite.path.replacePrefixMatch.hasValue()) ||
                      size(self.matches) == 1 && self.matches[0].path.type == 'PathPrefix'
                  properties:
                    matches:
                      type: array
                      maxItems: 64
                      default: [{ path: { type: PathPrefix, value: / } }]
                      items:
                        type: object
                        required: [path]
                        properties:
                          path:
                            type: object
                            required: [type, value]
                            properties:
                              type: { type: string, enum: [Exact, PathPrefix] }
                              value: { type: string, maxLength: 1024 }
                            x-kubernetes-validations:
                            - rule: self.value.startsWith('/')
                            - rule: "!self.value.contains('//')"
                            - rule: "!self.value.contains('/./') && !self.value.endsWith('/.')"
                            - rule: "!self.value.contains('/../') && !self.value.endsWith('/..')"
                            - rule: "!self.value.lowerAscii().contains('%2f')"
                            - rule: self.value.matches('^[\\w/.~%-]+$')
                    filters:
                      type: array
                      maxItems: 16
                      x-kubernetes-validations:
                      - rule: self.all(a, self.exists_one(b, a.type == b.type))
                      - rule: self.filter(f, f.type in ['RequestRedirect', 'URLRewrite']).size() < 2
                      items:
                        type: object
                        required: [type]
                        x-kubernetes-validations:
                        - rule: has(self.requestHeaderModifier) == (self.type == 'RequestHeaderModifier')
                        - rule: has(self.requestRedirect) == (self.type == 'RequestRedirect')
                        - rule: has(self.urlRewrite) == (self.type == 'URLRewrite')
                        properties:
                          type:
                            type: string
                            enum: [RequestHeaderModifier, RequestRedirect, URLRewrite]
                          requestHeaderModifier:
                            type: object
                            properties:
                              set:
                                type: array
                                maxItems: 16
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [name]
                                items:
                                  type: object
                                  required: [name, value]
                                  properties: { name: *name, value: *name }
                          requestRedirect: &target
                            type: object
                            properties:
                              path:
                                type: object
                                required: [type]
                                properties:
                                  type: { type: string, enum: [ReplaceFullPath, ReplacePrefixMatch] }
                                  replaceFullPath: *name
                                  replacePrefixMatch: *name
                                x-kubernetes-validations:
                                - rule: has(self.replaceFullPath) == (self.type == 'ReplaceFullPath')
                                - rule: has(self.replaceFullPath) != has(self.replacePrefixMatch)
                          urlRewrite: *target
                    backendRefs:
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        required: [name]
                        x-kubernetes-validations: [{ rule: self.kind != 'Service' || has(self.port) }]
                        properties:
                          kind: { type: string, maxLength: 63, default: Service }
                          name: *name
                          port: { type: integer, minimum: 1, maximum: 65535 }
                          weight: { type: integer, minimum: 0, default: 1 }
                    timeouts:
                      type: object
                      properties:
                        request: &timeout { type: string, maxLength: 20, pattern: '^(\d+(h|m|s|ms))+$' }
                        backendRequest: *timeout
                      x-kubernetes-validations:
                      - rule: >-
                          !has(self.request) || !has(self.backendRequest) ||
                          duration(self.backendRequest) <= duration(self.request)

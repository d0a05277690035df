{type: string, format: date-time, pattern: '^(?i)[[:digit:]a-f]{4}-(\d+|\pL)*\Q.\E?$', minLength: 1, maxLength: 30}
---
"2030-01-31T12:00:00.5+01:00"

/* The server takes up a CRD some time after it is written, in one part after another, and gives no
 * sign of it. Every wait for that has its timing here. */
#pragma once

#include "data/json/json.h"
#include "kube/options.h"

/* Until a changed schema is in force, as a rule. */
#define SETTLING_TAKE_UP_S 0.5
/* Until a schema is in force and published, at the latest. */
#define SETTLING_PATIENCE_S 3.0
/* Until a type is served: a control plane of several servers waits 5 s before it establishes it. */
#define SETTLING_ESTABLISH_S 7.0
/* How long a written CRD stands in for what is published. No cache of that may last longer. */
#define SETTLING_MEMORY_S 10.0

/* The CRDs that one connection has written of late. It starts zeroed. */
typedef struct written_crds {
  double changed_at; /* by any write */
  double written_at; /* 0 if that was a delete */
  json *texts;       /* by name */
} written_crds;

/* Told of each write that succeeded. */
void settling_note_write(written_crds *crds, const kube_action *action, const buffer *reply);
/* Whether a CRD was written so recently that the server may not serve it yet. */
bool settling_is_going_on(const written_crds *crds);
/* Whether one of the CRDs written of late is of this group. */
bool settling_has_group(const written_crds *crds, const char *group);
/* The JSON of a CRD that was written of late, or NULL. */
const char *settling_written_crd(written_crds *crds, const char *name);
/* The pause before asking again, after this many tries. */
double settling_pause(int tries);
void settling_forget(written_crds *crds);

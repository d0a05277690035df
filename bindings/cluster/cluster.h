/* What the bindings that talk to a cluster share. */
#pragma once

#include "kube/discovery/openapi.h"
#include "value/value.h"

/* client.c */

/* The client of the Client at `index`. One that is lazy reads its configuration now. */
kube_client *client_check(lua_State *L, int index);

/* resource.c */

typedef struct resource {
  kube_type type;
  kube_client *client; /* borrowed from the Client, which is user value 1 */
} resource;

resource *resource_check(lua_State *L, int index);
/* Pushes a Resource of the Client at `client_index`, with an empty type to fill in. */
resource *resource_push(lua_State *L, int client_index);
void resource_push_api_version(lua_State *L, const kube_type *type);

/* request.c: a request is a table made by the library's Lua code (klua.Request). */

/* Owns what a kube_request borrows, besides the table's own strings. */
typedef struct request_text {
  buffer path, query, headers;
} request_text;

void request_read(lua_State *L, int index, request_text *text, kube_request *request);
void request_text_free(request_text *text);

/* Raises the fault with the client's context, and with the verb and object of the request at
 * `index` if that is a table. */
_Noreturn void request_raise(lua_State *L, int index, const kube_client *client, const fault *f);
/* The same for a call that failed, with the whole message and the causes of its Status. */
_Noreturn void request_raise_call(lua_State *L, int index, const kube_client *client,
                                  const kube_call *call);

/* What a pager and a watch start with: they feed objects of one type to Lua. */
typedef struct feed {
  wait_list waiters;
  request_text text;
  kube_client *client; /* borrowed until the work has started */
  kube_type type;
  value_box *box; /* a user value; one box serves every object */
} feed;

enum { FEED_REQUEST_VALUE = 1, FEED_BOX_VALUE };

/* Pushes a userdata that starts with a feed, for the request at index 1, and reads that request. */
void *feed_push(lua_State *L, const binding_type *type, size_t size, kube_request *request);
void feed_release(feed *f);

/* Gives the object on top the apiVersion and kind of its type. A partial one is marked as such. */
void object_stamp(lua_State *L, const kube_type *type, bool partial);

/* lookup.c */

/* A kube_lookup that Lua owns, with what its users may need to free. */
typedef struct lookup_work {
  wait_list waiters;
  kube_lookup lookup;
  discovery found;
  kube_schema schema;
} lookup_work;

/* Pushes a lookup that has begun, marked to be closed. */
lookup_work *lookup_push(lua_State *L, kube_client *client, double deadline);
/* Whether the work is done. If not, this has waited or does not return. Slot 2 may name a verb. */
bool lookup_is_done(lua_State *L, lookup_work *work, kube_progress progress, lua_KFunction resume);

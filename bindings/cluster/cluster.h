/* What the bindings that talk to a cluster share. */
#pragma once

#include "kube/discovery/openapi.h"
#include "value/value.h"

/* client.c */

/* The client of the Client at `index`. One that is lazy reads its configuration now. */
kube_client *client_check(lua_State *L, int index);

/* resource.c */

typedef struct resource {
  kube_type type;      /* its texts last as long as the Resource, also when it is set again */
  kube_client *client; /* borrowed from the Client, which is user value 1 */
} resource;

resource *resource_check(lua_State *L, int index);
/* Pushes a Resource of the Client at `client_index`, whose type is yet to be set. */
resource *resource_push(lua_State *L, int client_index);
/* Copies the type. A text that is NULL becomes empty. */
void resource_set_type(lua_State *L, int index, kube_type type);
void resource_push_api_version(lua_State *L, const kube_type *type);

/* request.c: a request is made of two tables of the library's Lua code, which it never changes: a
 * klua.Address, and a klua.Message or the settings of a feed. */

/* Owns what a kube_request borrows, besides the table's own strings. */
typedef struct request_text {
  buffer path, query, headers;
} request_text;

enum { ADDRESS_SLOT = 1, MESSAGE_SLOT };

/* Reads the tables in those two slots, and returns the client that the address names. */
kube_client *request_read(lua_State *L, request_text *text, kube_request *request);
void request_text_free(request_text *text);

/* Raises the fault with the client's context, and with the verb and object of the address at
 * `index` if that is a table. */
_Noreturn void request_raise(lua_State *L, int index, const kube_client *client, const fault *f);
/* Pushes what request_raise would raise. */
void request_push_error(lua_State *L, int index, const kube_client *client, const fault *f,
                        bool unrouted);
/* Raises for a call that failed, with the whole message and the causes of its Status. */
_Noreturn void request_raise_call(lua_State *L, int index, const kube_client *client,
                                  const kube_call *call);

/* What a pager and a watch start with: they feed objects of one type to Lua. */
typedef struct feed {
  wait_list waiters;
  request_text text;
  kube_client *client; /* borrowed until the work has started */
  kube_type type;      /* borrows from the Resource of the address */
  buffer only;         /* packed; empty for all fields */
  bool metadata_only;
} feed;

enum { FEED_ADDRESS_VALUE = 1, FEED_SETTINGS_VALUE };

/* Pushes a userdata that starts with a feed, and reads its request. */
void *feed_push(lua_State *L, const binding_type *type, size_t size, kube_request *request);
void feed_release(feed *f);
/* Pushes an object of the feed. The feed may be released meanwhile, but not `object`. */
void feed_push_object(lua_State *L, const feed *f, const packed *object, bool metadata_only);

/* Gives the object on top the apiVersion and kind of its type. It marks one of metadata only. */
void object_stamp(lua_State *L, const kube_type *type, bool metadata_only);

/* channels.c */

/* Pushes a klua.Upgraded, which takes the connection of a call that has switched protocols. */
void channels_push(lua_State *L, kube_call *call);

/* lookup.c */

/* A kube_lookup that Lua owns, with what its users may need to free. */
typedef struct lookup_work {
  wait_list waiters;
  kube_lookup lookup;
  discovery found;
  buffer type_texts;
  kube_schema schema;
} lookup_work;

/* Pushes a lookup that has begun, marked to be closed. */
lookup_work *lookup_push(lua_State *L, kube_client *client, double deadline);
/* Whether the work is done. If not, this has waited or does not return. Slot 2 may name a verb. */
bool lookup_is_done(lua_State *L, lookup_work *work, kube_progress progress, lua_CFunction resume);

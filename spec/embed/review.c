/* Runs the script in argv[1] in a sandbox with a review, in the namespace SPEC_NAMESPACE. The
 * script steers the review through the functions that main registers. */
#include "check.h"

#include <cJSON.h>

typedef struct reviewer {
  const char *namespace;
  klua_host *other; /* has no review */
  cJSON *seen;
  char *refused, *meanwhile;
} reviewer;

static const char *review(void *user, const klua_request *request, const char *before,
                          const char *after) {
  reviewer *r = user;
  cJSON *entry = cJSON_CreateObject();
  char what[512];
  snprintf(what, sizeof what, "%s %s%s%s %s%s", request->verb, request->resource,
           *request->subresource ? "/" : "", request->subresource, request->name,
           request->dry_run ? " (dry)" : "");
  CHECK_TEXT(request->namespace_name, r->namespace);
  cJSON_AddStringToObject(entry, "what", what);
  cJSON_AddRawToObject(entry, "before", before ? before : "null");
  cJSON_AddRawToObject(entry, "after", after ? after : "null");
  cJSON_AddItemToArray(r->seen, entry);
  if (r->meanwhile)
    CHECK_RUN(r->other, r->meanwhile, KLUA_OK);
  free(r->meanwhile);
  r->meanwhile = NULL;

  char *text = cJSON_PrintUnformatted(entry);
  bool is_refused = r->refused && strstr(text, r->refused);
  free(text);
  return is_refused ? "100%s not today" : NULL;
}

/* seen(): the reviews since the last call. */
static void take_seen(void *user, const char *arguments, klua_reply *reply) {
  (void)arguments;
  reviewer *r = user;
  char *text = cJSON_PrintUnformatted(r->seen);
  klua_reply_json(reply, text);
  free(text);
  cJSON_Delete(r->seen);
  r->seen = cJSON_CreateArray();
}

/* refuse(text): reviews whose JSON has the text. meanwhile(code): runs during the next review. */
static void set_text(void *user, const char *arguments, klua_reply *reply) {
  (void)reply;
  char **text = user;
  cJSON *list = cJSON_Parse(arguments);
  free(*text);
  *text = list->child ? strdup(list->child->valuestring) : NULL;
  cJSON_Delete(list);
}

int main(int argc, char **argv) {
  CHECK(argc >= 2);
  reviewer r = {.other = klua_new(), .seen = cJSON_CreateArray()};
  CHECK((r.namespace = getenv("SPEC_NAMESPACE")));
  klua_host *host = klua_new_sandbox();
  CHECK_OK(host, klua_set_option(host, KLUA_NAMESPACE, r.namespace));
  CHECK_OK(r.other, klua_set_option(r.other, KLUA_NAMESPACE, r.namespace));
  CHECK_RUN(host, "ConfigMap = kube:resource 'v1/ConfigMap'", KLUA_OK);
  CHECK_RUN(r.other, "ConfigMap = kube:resource 'v1/ConfigMap'", KLUA_OK);
  CHECK_OK(host, klua_register(host, "seen", take_seen, &r));
  CHECK_OK(host, klua_register(host, "refuse", set_text, &r.refused));
  CHECK_OK(host, klua_register(host, "meanwhile", set_text, &r.meanwhile));
  CHECK_OK(host, klua_set_review(host, review, &r));
  for (int i = 2; i < argc; i++) {
    if (strcmp(argv[i], "plan") == 0)
      CHECK_OK(host, klua_set_flag(host, KLUA_PLAN, true));
    else
      CHECK_OK(host, klua_allow_namespace(host, argv[i]));
  }
  CHECK_RUN(host, argv[1], KLUA_OK);
  klua_free(host);
  klua_free(r.other);
  cJSON_Delete(r.seen);
  free(r.refused);
  free(r.meanwhile);
  return EXIT_SUCCESS;
}

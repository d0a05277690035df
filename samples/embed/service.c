/* Runs several tenants' scripts from one poll loop, each in a sandbox and its own namespace.
 *
 *   cc service.c $(pkg-config --cflags --libs klua libcjson) -pthread -o service
 *   ./service shop "$(cat scale.lua)" blog "$(cat other.lua)"
 *
 * A script may change spec.replicas and nothing else. It is planned first, and runs for real once
 * you have typed "yes shop". It can call replicas_for(load), which a pool of threads answers:
 *
 *   kube:resource("deploy"):patch("web", { spec = { replicas = replicas_for(250) } })
 *
 * A plan has only each object's final state. So a script that scales one object to 2 and then to 3
 * is refused at 2, even after approval.
 */
#include <cJSON.h>
#include <klua.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TENANTS = 64, WORKERS = 4, LONGEST_QUEUE = 1024 };

/* The worker pool */

typedef struct question {
  klua_pending *pending;
  double load;
} question;

typedef struct pool {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  question queue[LONGEST_QUEUE];
  int first, count;
  bool is_closing;
} pool;

static bool take_question(pool *p, question *q) {
  pthread_mutex_lock(&p->lock);
  while (!p->count && !p->is_closing)
    pthread_cond_wait(&p->changed, &p->lock);
  bool has_one = p->count > 0;
  if (has_one) {
    *q = p->queue[p->first];
    p->first = (p->first + 1) % LONGEST_QUEUE;
    p->count--;
  }
  pthread_mutex_unlock(&p->lock);
  return has_one;
}

static void *work(void *p) {
  for (question q; take_question(p, &q);) {
    if (!klua_pending_cancelled(q.pending))
      poll(NULL, 0, 100); /* stands for a slow service */
    char answer[16];
    snprintf(answer, sizeof answer, "%d", 1 + (int)(q.load / 100));
    klua_resolve_json(q.pending, answer);
  }
  return NULL;
}

static void replicas_for(void *user, const char *arguments, klua_reply *reply) {
  pool *p = user;
  cJSON *list = cJSON_Parse(arguments);
  double load = cJSON_GetNumberValue(cJSON_GetArrayItem(list, 0));
  cJSON_Delete(list);
  pthread_mutex_lock(&p->lock);
  if (!(load >= 0 && load <= 10000))
    klua_reply_error(reply, "Invalid", "the load must be a number from 0 to 10000");
  else if (p->count == LONGEST_QUEUE)
    klua_reply_error(reply, "TooManyRequests", "the pool is busy");
  else
    p->queue[(p->first + p->count++) % LONGEST_QUEUE] = (question){klua_reply_defer(reply), load};
  pthread_cond_signal(&p->changed);
  pthread_mutex_unlock(&p->lock);
}

/* The policy */

typedef enum stage { PLANNING, ASKING, RUNNING, ENDED } stage;

typedef struct tenant {
  const char *name, *script;
  pool *pool;
  klua_host *host;
  cJSON *plan;
  stage stage;
  bool has_failed;
} tenant;

static cJSON *member(const cJSON *object, const char *name) {
  return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* Who manages the fields other than spec.replicas. It is a set, since a write reorders the list. */
static cJSON *other_managers(cJSON *entries) {
  cJSON *set = cJSON_CreateObject(), *entry;
  cJSON_ArrayForEach(entry, entries) {
    cJSON *fields = member(entry, "fieldsV1");
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "time");
    cJSON_DeleteItemFromObjectCaseSensitive(member(fields, "f:spec"), "f:replicas");
    if (cJSON_GetArraySize(member(fields, "f:spec")) == 0)
      cJSON_DeleteItemFromObjectCaseSensitive(fields, "f:spec");
    char *text = cJSON_PrintUnformatted(entry);
    if (cJSON_GetArraySize(fields) > 0)
      cJSON_AddNullToObject(set, text);
    cJSON_free(text);
  }
  return set;
}

/* Drops the one field that a tenant may change, and the server's bookkeeping of it. */
static cJSON *fixed_part(const char *json) {
  cJSON *object = cJSON_Parse(json), *metadata = member(object, "metadata");
  cJSON_DeleteItemFromObjectCaseSensitive(member(object, "spec"), "replicas");
  cJSON_DeleteItemFromObjectCaseSensitive(metadata, "generation");
  cJSON *entries = cJSON_DetachItemFromObjectCaseSensitive(metadata, "managedFields");
  cJSON_AddItemToObject(metadata, "managedFields", other_managers(entries));
  cJSON_Delete(entries);
  return object;
}

static bool changes_only_replicas(const char *before, const char *after) {
  cJSON *present = fixed_part(before), *wanted = fixed_part(after);
  bool is_same = cJSON_Compare(present, wanted, true);
  cJSON_Delete(present);
  cJSON_Delete(wanted);
  return is_same;
}

static bool agree(const cJSON *a, const cJSON *b, const char *part, const char *name) {
  return cJSON_Compare(member(member(a, part), name), member(member(b, part), name), true);
}

static bool is_planned(const tenant *t, const char *after) {
  cJSON *object = cJSON_Parse(after), *change;
  bool found = false;
  cJSON_ArrayForEach(change, member(t->plan, "changes")) {
    const cJSON *planned = member(change, "object");
    found |=
        agree(planned, object, "metadata", "uid") && agree(planned, object, "spec", "replicas");
  }
  cJSON_Delete(object);
  return found;
}

static const char *review(void *user, const klua_request *request, const char *before,
                          const char *after) {
  if (!before || !after)
    return "objects may not be created or deleted";
  if (!changes_only_replicas(before, after))
    return "only spec.replicas may change";
  /* A script can tell a plan from a run, and need not do the same in both. */
  if (!request->dry_run && !is_planned(user, after))
    return "that is not in the plan that was approved";
  return NULL;
}

/* A tenant's life */

static void end(tenant *t, const char *outcome, bool has_failed) {
  /* One line, since a script could raise what looks like a plan. */
  printf("%s: %.*s\n", t->name, (int)strcspn(outcome, "\r\n"), outcome);
  t->stage = ENDED;
  t->has_failed = has_failed;
}

/* A script could print what looks like a plan. */
static void drop_output(void *user, const char *bytes, size_t size) {
  (void)user, (void)bytes, (void)size;
}

/* Each stage has a fresh host, or the real run would find the globals that the plan has left. */
static void start(tenant *t, stage next) {
  t->stage = next;
  klua_free(t->host);
  klua_host *host = t->host = klua_new_sandbox();
  if (!host)
    end(t, "cannot make a host", true);
  else if (klua_set_option(host, KLUA_NAMESPACE, t->name) || klua_allow_namespace(host, t->name) ||
           klua_set_max_time(host, 60) || klua_set_max_cpu_time(host, 2) ||
           klua_set_max_memory(host, 32 << 20) || klua_set_step_budget(host, 0.01) ||
           klua_set_output(host, drop_output, NULL) || klua_set_review(host, review, t) ||
           klua_register(host, "replicas_for", replicas_for, t->pool) ||
           klua_set_flag(host, KLUA_PLAN, next == PLANNING) ||
           klua_start_string(host, t->script, t->name) != KLUA_PENDING)
    end(t, klua_error(host), true);
}

static void show_plan(tenant *t) {
  if (!(t->plan = cJSON_Parse(klua_changes(t->host)))) {
    end(t, klua_error(t->host), true);
    return;
  }
  cJSON *change;
  cJSON_ArrayForEach(change, member(t->plan, "changes")) {
    fputs(cJSON_GetStringValue(member(change, "diff")), stdout);
  }
  printf("%s: type \"yes %s\" or \"no %s\"\n", t->name, t->name, t->name);
  t->stage = ASKING;
}

static void step(tenant *t) {
  klua_status status = klua_step(t->host);
  if (status == KLUA_OK && t->stage == PLANNING)
    show_plan(t);
  else if (status != KLUA_PENDING)
    end(t, status == KLUA_OK ? "done" : klua_error(t->host), status != KLUA_OK);
}

/* The end of the input declines every plan. */
static void read_answer(tenant *tenants, int count) {
  char line[128], answer[8] = "", name[64] = "";
  bool has_ended = !fgets(line, sizeof line, stdin);
  if (!has_ended && sscanf(line, "%7s %63s", answer, name) != 2)
    return;
  for (tenant *t = tenants; t < tenants + count; t++) {
    if (t->stage != ASKING || !(has_ended || strcmp(t->name, name) == 0))
      continue;
    if (strcmp(answer, "yes") == 0)
      start(t, RUNNING);
    else
      end(t, "declined", false);
  }
}

/* One turn of the loop. Returns whether any tenant is left. */
static bool serve(tenant *tenants, int count) {
  struct pollfd ready[MOST_TENANTS + 1], *input = &ready[count];
  *input = (struct pollfd){.fd = -1, .events = POLLIN};
  int timeout = -1, left = 0;
  for (int i = 0; i < count; i++) {
    const tenant *t = &tenants[i];
    bool is_running = t->stage == PLANNING || t->stage == RUNNING;
    ready[i] = (struct pollfd){.fd = is_running ? klua_fd(t->host) : -1, .events = POLLIN};
    int due = is_running ? klua_timeout_ms(t->host) : -1;
    if (due >= 0 && (timeout < 0 || due < timeout))
      timeout = due;
    if (t->stage == ASKING)
      input->fd = 0;
    left += t->stage != ENDED;
  }
  if (!left)
    return false;
  poll(ready, (nfds_t)count + 1, timeout);
  for (int i = 0; i < count; i++)
    if (ready[i].fd >= 0 && (ready[i].revents || klua_timeout_ms(tenants[i].host) == 0))
      step(&tenants[i]);
  if (input->revents)
    read_answer(tenants, count);
  return true;
}

int main(int argc, char **argv) {
  int count = argc / 2;
  if (argc % 2 == 0 || count < 1 || count > MOST_TENANTS) {
    fprintf(stderr, "usage: %s NAMESPACE SCRIPT [NAMESPACE SCRIPT]...\n", argv[0]);
    return 2;
  }
  setvbuf(stdin, NULL, _IONBF, 0); /* poll would not see a line in the buffer */
  setvbuf(stdout, NULL, _IOLBF, 0);
  static pool p = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  pthread_t workers[WORKERS];
  for (int i = 0; i < WORKERS; i++)
    if (pthread_create(&workers[i], NULL, work, &p) != 0)
      return 1;

  tenant tenants[MOST_TENANTS];
  for (int i = 0; i < count; i++) {
    tenants[i] = (tenant){.name = argv[1 + 2 * i], .script = argv[2 + 2 * i], .pool = &p};
    start(&tenants[i], PLANNING);
  }
  while (serve(tenants, count))
    continue;

  bool has_failed = false;
  for (int i = 0; i < count; i++) {
    has_failed |= tenants[i].has_failed;
    klua_free(tenants[i].host);
    cJSON_Delete(tenants[i].plan);
  }
  /* The workers may still answer for hosts that have gone. */
  pthread_mutex_lock(&p.lock);
  p.is_closing = true;
  pthread_cond_broadcast(&p.changed);
  pthread_mutex_unlock(&p.lock);
  for (int i = 0; i < WORKERS; i++)
    pthread_join(workers[i], NULL);
  return has_failed;
}

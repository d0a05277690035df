#include "kube/config/credentials.h"

#include "data/text.h"
#include "kube/config/escape.h"

#include <time.h>

enum { EXPIRY_MARGIN_S = 10, STUCK_PLUGIN_S = 300 };

/* Expiry goes by the wall clock, which keeps running while a laptop sleeps. */
static double wall_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void credential_free(credential *c) {
  buffer_free(&c->token);
  buffer_free(&c->certificate);
  buffer_free(&c->key);
}

void credentials_init(credentials *c, const kube_settings *settings, loop *l) {
  *c = (credentials){.settings = settings, .loop = l};
  wait_list_init(&c->waiters);
}

void credentials_free(credentials *c) {
  exec_plugin_stop(&c->plugin);
  credential_free(&c->current);
  buffer_free(&c->authorization);
}

static bool has_files(const kube_user *user) {
  return user->token_file.size || user->certificate_file.size || user->key_file.size;
}

/* As with kubectl, any other credential suppresses the plugin. */
static bool uses_plugin(const kube_user *user) {
  return user->exec && !user->token.size && !user->token_file.size && !user->basic.size &&
         !user->certificate.size && !user->certificate_file.size;
}

/* A file that cannot be read now leaves the value that it had, or else the inline one. */
static bool read_value(buffer *out, const char *what, const buffer *path, const buffer *previous,
                       const buffer *inline_value, fault *f) {
  if (path->size && kube_read_setting_file(out, what, path->data, f))
    return true;
  const buffer *fallback = path->size && previous->size ? previous : inline_value;
  buffer_truncate(out, 0);
  buffer_add(out, fallback->data, fallback->size);
  return !path->size || fallback->size;
}

static bool read_files(const credentials *c, credential *fresh, fault *f) {
  const kube_user *user = &c->settings->user;
  const credential *old = &c->current;
  fresh->expires = has_files(user) ? wall_clock() + CONFIG_FILE_CACHE_S : NEVER;
  return read_value(&fresh->token, "the token", &user->token_file, &old->token, &user->token, f) &&
         read_value(&fresh->certificate, "the client certificate", &user->certificate_file,
                    &old->certificate, &user->certificate, f) &&
         read_value(&fresh->key, "the client key", &user->key_file, &old->key, &user->key, f);
}

/* The token serves one request, as only the source knows how long it lasts. */
static bool ask_source(credentials *c, credential *fresh, fault *f) {
  const kube_user *user = &c->settings->user;
  const kube_token_source *source = user->token_source;
  if (source->generation != user->source_generation)
    return fault_set(f, "Unauthorized", "the host has replaced this client's token source");
  const char *token = source->get(source->user, c->was_refused);
  c->was_refused = false;
  if (!text_is_set(token))
    return fault_set(f, "Unauthorized", "the host's token source gave no token");
  fresh->expires = 0;
  buffer_truncate(&fresh->token, 0);
  buffer_add_text(&fresh->token, token);
  return true;
}

static void trim(buffer *text) {
  static const char space[] = " \t\r\n";
  while (text->size && memchr(space, text->data[text->size - 1], sizeof space - 1))
    buffer_truncate(text, text->size - 1);
  size_t lead = text_starts_with(buffer_text(text), BYTE_ORDER_MARK) ? 3 : 0;
  lead += strspn(buffer_text(text) + lead, space);
  if (lead) {
    memmove(text->data, text->data + lead, text->size - lead);
    buffer_truncate(text, text->size - lead);
  }
}

static bool write_authorization(credentials *c, fault *f) {
  const buffer *token = &c->current.token, *basic = &c->settings->user.basic;
  buffer_free(&c->authorization);
  if (!header_is_valid(buffer_text(token), token->size))
    return fault_set(f, "Config",
                     "the token holds a line break or another control character; a token file "
                     "must be one line of UTF-8");
  if (token->size) {
    buffer_format(&c->authorization, "Authorization: Bearer %s\n", token->data);
  } else if (basic->size) {
    buffer_add_text(&c->authorization, "Authorization: Basic ");
    base64_encode(&c->authorization, basic->data, basic->size);
    buffer_add_char(&c->authorization, '\n');
  }
  return !c->authorization.failed || fault_no_memory(f);
}

/* Takes ownership of `fresh`. */
static void finish_renewal(credentials *c, credential *fresh, bool ok) {
  if (ok && (fresh->token.failed || fresh->certificate.failed || fresh->key.failed))
    ok = fault_no_memory(&c->failure);
  credential_free(ok ? &c->current : fresh);
  if (ok) {
    c->current = *fresh;
    trim(&c->current.token);
    ok = write_authorization(c, &c->failure);
  }
  if (ok)
    c->failure = (fault){0};
  c->valid = ok;
  c->generation++;
  wake(&c->waiters.waker);
}

static void renew(credentials *c) {
  credential fresh = {0};
  if (!uses_plugin(&c->settings->user)) {
    bool ok = read_files(c, &fresh, &c->failure) &&
              (!c->settings->user.token_source || ask_source(c, &fresh, &c->failure));
    finish_renewal(c, &fresh, ok);
  } else if (!c->plugin.process &&
             !exec_plugin_start(&c->plugin, c->settings, c->loop, &c->waiters.waker, &c->failure)) {
    finish_renewal(c, &fresh, false);
  } else {
    kube_progress progress = exec_plugin_poll(&c->plugin, c->settings, &fresh, &c->failure);
    /* A 401 closes the connection under the other calls, so renew a little early. */
    fresh.expires -= fmin(EXPIRY_MARGIN_S, (fresh.expires - wall_clock()) / 10);
    if (progress != KUBE_PENDING)
      finish_renewal(c, &fresh, progress == KUBE_DONE);
  }
}

kube_progress credentials_poll(credentials *c, credentials_ticket *ticket, waker *w, fault *f) {
  bool waiting = !chain_is_alone(&ticket->entry.link);
  if (!waiting) {
    /* A run may have ended with nobody waiting. Its failure, or its expired token, is old news. */
    if (c->plugin.process && chain_is_alone(&c->waiters.entries))
      renew(c);
    bool usable = c->valid && !c->plugin.process && wall_clock() < c->current.expires;
    ticket->generation = c->generation + !usable;
  }
  /* Whoever waited for a renewal takes its result, even one that has already expired. */
  if (ticket->generation > c->generation)
    renew(c);
  if (ticket->generation > c->generation) {
    wait_list_join(&c->waiters, &ticket->entry, w);
    return KUBE_PENDING;
  }
  wait_list_leave(&ticket->entry);
  ticket->generation = c->generation;
  if (!fault_is_set(&c->failure))
    return KUBE_DONE;
  *f = c->failure;
  return KUBE_FAILED;
}

void credentials_time_out(credentials *c, credentials_ticket *ticket) {
  if (chain_is_alone(&ticket->entry.link))
    return;
  wait_list_leave(&ticket->entry);
  if (loop_now() > c->plugin.started + STUCK_PLUGIN_S) {
    exec_plugin_stop(&c->plugin);
    wake(&c->waiters.waker);
  }
}

void credentials_cancel(credentials *c, credentials_ticket *ticket) {
  bool was_waiting = !chain_is_alone(&ticket->entry.link);
  credentials_time_out(c, ticket);
  if (was_waiting && c->plugin.interactive && chain_is_alone(&c->waiters.entries))
    exec_plugin_stop(&c->plugin);
}

bool credentials_reject(credentials *c, const credentials_ticket *ticket) {
  const kube_user *user = &c->settings->user;
  if (ticket->generation == c->generation)
    c->valid = false;
  c->was_refused = true;
  return user->token_source || has_files(user) || uses_plugin(user);
}

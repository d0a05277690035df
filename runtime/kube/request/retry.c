#include "kube/request/retry.h"

#include "data/text.h"

#include <math.h>
#include <stdint.h>
#include <sys/random.h>

enum {
  MOST_TRIES_WHEN_ASKED = 10, /* the server said to come back */
  MOST_TRIES = 5,
  MOST_TRIES_TO_CONNECT = 3, /* a server that is down should be reported soon */
};

double backoff(int failures, double first, double longest) {
  uint16_t noise = 0;
  if (getrandom(&noise, sizeof noise, GRND_NONBLOCK) < 0)
    noise = 0;
  return fmin(longest, ldexp(first, failures - 1)) * (1 - noise / (2.0 * UINT16_MAX));
}

/* The server turned the request away before acting on it. */
static bool was_turned_away(const failed_try *attempt) {
  return attempt->declined || attempt->code == 429 ||
         (attempt->code == 503 && attempt->retry_after >= 0);
}

static bool is_transient(const failed_try *attempt) {
  int code = attempt->code;
  return code == 0 || (code >= 502 && code <= 504) || (code >= 500 && attempt->retry_after >= 0);
}

/* This 429 is no overload: it lasts until other pods are healthy, and the caller should know. */
static bool is_blocked_by_budget(const failed_try *attempt) {
  JSON_EACH (cause, json_get(json_get(attempt->status, "details"), "causes"))
    if (text_is(json_get_text(cause, "reason"), "DisruptionBudget"))
      return true;
  return false;
}

double retry_delay(const failed_try *attempt) {
  int tries = was_turned_away(attempt)                       ? MOST_TRIES_WHEN_ASKED
              : !attempt->sent                               ? MOST_TRIES_TO_CONNECT
              : attempt->repeatable && is_transient(attempt) ? MOST_TRIES
                                                             : 1;
  if (attempt->number >= tries || is_blocked_by_budget(attempt))
    return -1;
  if (attempt->declined)
    return backoff(attempt->number, 0.005, 5); /* a new connection is all that it takes */
  return fmax(attempt->retry_after, 0) +
         backoff(attempt->retry_after > 0 ? 1 : attempt->number, 0.1, 5);
}

bool retry_outcome_is_unknown(const failed_try *attempt) {
  return attempt->sent && (attempt->code == 0 || attempt->code == 502 || attempt->code == 504);
}

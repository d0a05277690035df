/* When a failed try may be repeated, and after how long. */
#pragma once

#include "data/json/json.h"

#include <stdbool.h>

typedef struct failed_try {
  int number;         /* from 1 */
  int code;           /* 0 when no reply came */
  double retry_after; /* the header's seconds, or -1 */
  bool sent;          /* the server may have seen the request */
  bool repeatable;    /* a read, a dry run, or a write that does no harm twice */
  bool declined;      /* the server was closing the connection, and left the request alone */
  const json *status; /* the reply, if it is a Status */
} failed_try;

/* Seconds to wait before the next try, or -1 for none. */
double retry_delay(const failed_try *attempt);
/* Whether a write that failed in this way may all the same have been carried out. */
bool retry_outcome_is_unknown(const failed_try *attempt);

/* `first` doubled for each failure after the first, up to `longest`, less up to half at random. */
double backoff(int failures, double first, double longest);

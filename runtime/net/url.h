/* Taking URLs apart. */
#pragma once

#include "data/buffer.h"

typedef struct url {
  char scheme[16];
  char host[256]; /* an IPv6 address keeps its brackets */
  char port[8];   /* empty when the URL gives none */
  char path[1024];
} url;

/* Text with no scheme is http. A user, a password and a query are left out. */
bool url_parse(url *out, const char *text);
/* The port that is dialled. */
const char *url_port(const url *u);
/* Moves `location`, which may be empty, to a URL that may be relative to it. Returns why it cannot,
 * or NULL. */
const char *url_follow(buffer *location, const char *reference);

#include "net/goaway.h"

#include "data/text.h"

#include <stdlib.h>

void sending_begin(sending *s, chain *all, const char *local, int local_port, const char *peer,
                   int peer_port) {
  sending_end(s);
  *s = (sending){0};
  snprintf(s->connection, sizeof s->connection, "%s %d %s %d", local, local_port, peer, peer_port);
  if (local_port > 0)
    chain_append(all, &s->link);
}

void sending_end(sending *s) {
  chain_remove(&s->link);
}

static bool read_number_after(const char *line, const char *label, unsigned long *number) {
  const char *at = strstr(line, label);
  if (!at || !strspn(at + strlen(label), DIGITS))
    return false;
  *number = strtoul(at + strlen(label), NULL, 10);
  return true;
}

/* The frame is logged once, for whichever request was reading the connection. */
static void note_goaway(const sending *reader, chain *all, const char *line) {
  unsigned long last;
  if (!read_number_after(line, "last_stream=", &last))
    return;
  CHAIN_EACH (link, all) {
    sending *s = CONTAINER_OF(link, sending, link);
    if (s->stream > last && text_is(s->connection, reader->connection))
      s->unprocessed = true;
  }
}

void sending_read_log(sending *s, chain *all, const char *text, size_t size) {
  if (chain_is_alone(&s->link))
    return;
  char line[96];
  snprintf(line, sizeof line, "%.*s", (int)size, text);
  /* Of each pair, the first wording is that of libcurl 7.88. */
  if (text_starts_with(line, "Using Stream ID: "))
    read_number_after(line, ": ", &s->stream);
  else if (text_starts_with(line, "[HTTP/2] [") && strstr(line, "] OPENED stream"))
    read_number_after(line, " [", &s->stream);
  else if (text_starts_with(line, "recveived GOAWAY") || text_starts_with(line, "received GOAWAY"))
    note_goaway(s, all, line);
  else if (text_starts_with(line, "Connection died, retrying"))
    sending_end(s); /* what it logs from now on is of other connections */
}

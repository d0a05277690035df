/* The frames and channels of exec and port forwarding. Any bytes read the same however they are cut
 * up, and messages that are well framed come out whole. The wire is replaced (--wrap). */
#include "fuzz.h"

#include "net/websocket.h"

typedef struct peer {
  wire wire;
  span unsent;
  bool cuts, starved; /* the bytes themselves choose the cuts */
} peer;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
CURLcode __wrap_wire_receive(peer *p, char *out, size_t capacity, size_t *received);
CURLcode __wrap_wire_send(peer *p, const char *bytes, size_t size, size_t *sent);

CURLcode __wrap_wire_receive(peer *p, char *out, size_t capacity, size_t *received) {
  *received = 0;
  if (!p->unsent.size)
    return CURLE_GOT_NOTHING;
  unsigned char choice = (unsigned char)p->unsent.bytes[0];
  p->starved = p->cuts && !p->starved && choice % 3 == 0;
  if (p->starved)
    return CURLE_AGAIN;
  size_t piece = p->cuts ? 1U + choice % 7 : capacity;
  piece = piece < capacity ? piece : capacity;
  *received = piece < p->unsent.size ? piece : p->unsent.size;
  memcpy(out, p->unsent.bytes, *received);
  p->unsent = span_after(p->unsent, *received);
  return CURLE_OK;
}

CURLcode __wrap_wire_send(peer *p, const char *bytes, size_t size, size_t *sent) {
  REQUIRE(size > 0);
  *sent = p->starved ? 0 : 1 + (unsigned char)bytes[0] % size;
  return p->starved ? CURLE_AGAIN : CURLE_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void note(buffer *heard, int channel, span bytes) {
  for (size_t i = 0; i < bytes.size; i++)
    buffer_add(heard, (char[]){(char)channel, bytes.bytes[i]}, 2);
}

/* Requires that the stream gives `expected` and ends as it says; or fills it, if it is empty. */
static void listen_to(span stream, bool cuts, buffer *expected) {
  peer p = {.wire = {.loop = loop_new()}, .unsent = stream, .cuts = cuts};
  websocket *ws = websocket_new(&p.wire, NEVER, NULL);
  buffer heard = {0};
  while (websocket_state_of(ws) == WEBSOCKET_OPEN) {
    char piece[300];
    int channel = -1;
    size_t size = websocket_read(ws, piece, cuts ? 5 : sizeof piece, &channel);
    REQUIRE(!size || (channel >= 0 && channel <= 255));
    note(&heard, channel, (span){piece, size});
  }
  REQUIRE(websocket_state_of(ws) == WEBSOCKET_CLOSED || websocket_problem(ws));
  buffer_add_char(&heard, (char)websocket_state_of(ws));
  if (!expected->size)
    buffer_add(expected, heard.data, heard.size);
  REQUIRE(heard.size == expected->size && memcmp(heard.data, expected->data, heard.size) == 0);
  buffer_free(&heard);
  websocket_free(ws);
  loop_free(p.wire.loop);
}

enum { LAST = 0x80, BINARY = 2, CLOSE = 8, PING = 9, LONG = 126 };

static void add_frame(buffer *stream, int first, span payload) {
  size_t size = payload.size;
  const char head[] = {(char)first, (char)(size < LONG ? size : LONG), (char)(size >> 8),
                       (char)size};
  buffer_add(stream, head, size < LONG ? 2 : 4);
  buffer_add(stream, payload.bytes, size);
}

/* Each message is as long as its first byte says, and comes in two frames around a ping. */
static void frame_messages(span input, buffer *stream, buffer *expected) {
  while (input.size) {
    size_t wanted = 1U + (unsigned char)input.bytes[0];
    span message = {input.bytes, wanted < input.size ? wanted : input.size};
    size_t cut = (unsigned char)message.bytes[message.size - 1] % (message.size + 1);
    add_frame(stream, BINARY, (span){message.bytes, cut});
    add_frame(stream, LAST | PING, (span){message.bytes, cut % LONG});
    add_frame(stream, LAST, span_after(message, cut));
    note(expected, message.bytes[0], span_after(message, 1));
    input = span_after(input, message.size);
  }
  add_frame(stream, LAST | CLOSE, span_of(""));
  buffer_add_char(expected, WEBSOCKET_CLOSED);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  buffer whole = {0}, stream = {0}, expected = {0};
  listen_to((span){input, size}, false, &whole);
  listen_to((span){input, size}, true, &whole);
  frame_messages((span){input, size}, &stream, &expected);
  listen_to((span){stream.data, stream.size}, size % 2, &expected);
  buffer_free(&whole);
  buffer_free(&stream);
  buffer_free(&expected);
  return 0;
}

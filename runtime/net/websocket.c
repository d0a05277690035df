#include "net/websocket.h"

#include "data/crypto.h"
#include "data/text.h"

#include <stdlib.h>
#include <wslay/wslay.h>

#define LONGEST_PING_INTERVAL_S 5.0

enum {
  NO_CHANNEL = -1,
  CONTROL_MAX_SIZE = 125,
  FEWEST_PINGS = 4,             /* that go unanswered before the server counts as gone */
  STEPS_PER_READ = 1024,        /* so that endless empty frames cannot keep other tasks waiting */
  UNREAD_INPUT_ROOM = 32 << 10, /* the pipes behind the server hold at least this much */
};

struct websocket {
  wire *wire;
  wslay_frame_context_ptr frames;
  websocket_state state;
  const char *problem;

  CURLcode last_receive;
  uint64_t frame_left; /* of the payload; 0 between frames */
  bool in_message;
  int channel; /* of that message, once its first byte has come */
  span unread; /* in wslay's memory, until its next frame */
  char control[CONTROL_MAX_SIZE];
  size_t control_size;

  buffer queued, sending; /* the second must not move: see wire_send */
  size_t sent;
  bool has_ended, cannot_send;

  timer timer;
  double patience, ping_interval, ping_at;
  int unanswered_pings;
  uint64_t input_size, input_confirmed; /* a ping carries the first, and its pong sets the second */
};

static void break_off(websocket *ws, const char *problem) {
  ws->state = WEBSOCKET_BROKEN;
  ws->problem = problem;
  wake(ws->wire->waker);
}

static ssize_t queue_bytes(const uint8_t *bytes, size_t size, int flags, void *user) {
  (void)flags;
  buffer_add(&((websocket *)user)->queued, bytes, size);
  return (ssize_t)size;
}

static ssize_t receive_bytes(uint8_t *out, size_t capacity, int flags, void *user) {
  (void)flags;
  websocket *ws = user;
  size_t size;
  ws->last_receive = wire_receive(ws->wire, (char *)out, capacity, &size);
  if (size) {
    ws->unanswered_pings = 0;
    ws->ping_at = NEVER;
  }
  return (ssize_t)size;
}

static int make_mask(uint8_t *out, size_t size, void *user) {
  (void)user;
  return crypto_random((char *)out, (int)size) ? 0 : -1;
}

websocket *websocket_new(wire *w, double patience, budget *memory) {
  static const struct wslay_frame_callbacks callbacks = {queue_bytes, receive_bytes, make_mask};
  websocket *ws = malloc(sizeof *ws);
  if (!ws)
    return NULL;
  *ws = (websocket){
      .wire = w,
      .queued = {.budget = memory},
      .sending = {.budget = memory},
      .patience = patience,
      .ping_interval = fmin(LONGEST_PING_INTERVAL_S, patience / FEWEST_PINGS),
      .ping_at = NEVER,
  };
  if (wslay_frame_context_init(&ws->frames, &callbacks, ws) == 0)
    return ws;
  free(ws);
  return NULL;
}

void websocket_free(websocket *ws) {
  if (!ws)
    return;
  timer_stop(&ws->timer);
  wslay_frame_context_free(ws->frames);
  buffer_free(&ws->queued);
  buffer_free(&ws->sending);
  free(ws);
}

websocket_state websocket_state_of(const websocket *ws) {
  return ws->state;
}

const char *websocket_problem(const websocket *ws) {
  return ws->problem;
}

bool websocket_takes_more(const websocket *ws) {
  return ws->state == WEBSOCKET_OPEN && !ws->has_ended && !ws->cannot_send;
}

/* Queues the next part of a frame whose whole payload has `frame_size` bytes. */
static void queue_part(websocket *ws, uint8_t opcode, size_t frame_size, const void *part,
                       size_t size) {
  struct wslay_frame_iocb frame = {.fin = 1,
                                   .opcode = opcode,
                                   .payload_length = frame_size,
                                   .mask = 1,
                                   .data = part,
                                   .data_length = size};
  if (websocket_takes_more(ws) && (wslay_frame_send(ws->frames, &frame) < 0 || ws->queued.failed))
    break_off(ws, "not enough memory");
}

void websocket_send(websocket *ws, int channel, const char *bytes, size_t size) {
  uint8_t first = (uint8_t)channel;
  queue_part(ws, WSLAY_BINARY_FRAME, 1 + size, &first, 1);
  if (size)
    queue_part(ws, WSLAY_BINARY_FRAME, 1 + size, bytes, size);
  ws->input_size += size;
}

void websocket_end(websocket *ws) {
  static const uint8_t code[] = {WSLAY_CODE_NORMAL_CLOSURE >> 8, WSLAY_CODE_NORMAL_CLOSURE & 0xFF};
  queue_part(ws, WSLAY_CONNECTION_CLOSE, sizeof code, code, sizeof code);
  ws->has_ended = true;
}

/* A failure here ends only the sending: the server's last words may be waiting to be read. */
bool websocket_flush(websocket *ws) {
  while (ws->state == WEBSOCKET_OPEN && !ws->cannot_send) {
    if (ws->sent == ws->sending.size) {
      if (!ws->queued.size)
        break;
      buffer emptied = ws->sending;
      buffer_truncate(&emptied, 0);
      ws->sending = ws->queued;
      ws->queued = emptied;
      ws->sent = 0;
    }
    size_t size;
    CURLcode result =
        wire_send(ws->wire, ws->sending.data + ws->sent, ws->sending.size - ws->sent, &size);
    if (result == CURLE_AGAIN)
      return false;
    ws->sent += size;
    ws->cannot_send = result != CURLE_OK;
  }
  return true;
}

/* Pings and pongs are left out behind a queue, which would otherwise grow without bound. */
static void send_control(websocket *ws, uint8_t opcode, const void *bytes, size_t size) {
  if (!ws->queued.size)
    queue_part(ws, opcode, size, bytes, size);
  websocket_flush(ws);
}

static void take_control(websocket *ws, const struct wslay_frame_iocb *frame) {
  memcpy(ws->control + ws->control_size, frame->data, frame->data_length);
  ws->control_size += frame->data_length;
  if (ws->frame_left)
    return;
  if (frame->opcode == WSLAY_PING)
    send_control(ws, WSLAY_PONG, ws->control, ws->control_size);
  if (frame->opcode == WSLAY_PONG && ws->control_size == sizeof ws->input_confirmed)
    memcpy(&ws->input_confirmed, ws->control, ws->control_size);
  if (frame->opcode == WSLAY_CONNECTION_CLOSE && ws->in_message) {
    break_off(ws, "the server closed the stream in the middle of a message");
  } else if (frame->opcode == WSLAY_CONNECTION_CLOSE) {
    ws->state = WEBSOCKET_CLOSED;
    wake(ws->wire->waker);
  }
  ws->control_size = 0;
}

static void take_data(websocket *ws, const struct wslay_frame_iocb *frame) {
  if (!ws->in_message)
    ws->channel = NO_CHANNEL;
  ws->in_message = ws->frame_left || !frame->fin;
  ws->unread = (span){(const char *)frame->data, frame->data_length};
  if (ws->channel == NO_CHANNEL && ws->unread.size) {
    ws->channel = frame->data[0];
    ws->unread = span_after(ws->unread, 1);
  }
}

static bool may_start(const websocket *ws, const struct wslay_frame_iocb *frame) {
  if (frame->rsv || frame->mask)
    return false;
  if (wslay_is_ctrl_frame(frame->opcode))
    return frame->opcode <= WSLAY_PONG;
  return frame->opcode == (ws->in_message ? WSLAY_CONTINUATION_FRAME : WSLAY_BINARY_FRAME);
}

/* Takes a part of a frame. False if there is none now. */
static bool read_part(websocket *ws) {
  struct wslay_frame_iocb frame;
  ws->last_receive = CURLE_OK;
  ssize_t result = wslay_frame_recv(ws->frames, &frame);
  if (result == WSLAY_ERR_WANT_READ) {
    if (ws->last_receive == CURLE_GOT_NOTHING)
      break_off(ws, "the connection was closed");
    else if (ws->last_receive != CURLE_OK && ws->last_receive != CURLE_AGAIN)
      break_off(ws, "the connection was lost");
    return ws->last_receive != CURLE_AGAIN;
  }
  if (result < 0 || (!ws->frame_left && !may_start(ws, &frame))) {
    break_off(ws, "the server sent a malformed WebSocket frame");
    return true;
  }
  ws->frame_left = (ws->frame_left ? ws->frame_left : frame.payload_length) - frame.data_length;
  if (wslay_is_ctrl_frame(frame.opcode))
    take_control(ws, &frame);
  else
    take_data(ws, &frame);
  return true;
}

/* The server reads in order, so input that nobody takes there keeps it from seeing a ping. */
static bool may_be_held_up(const websocket *ws) {
  return ws->input_size > UNREAD_INPUT_ROOM && ws->input_confirmed != ws->input_size;
}

/* Only a reader that has run dry pings. A server that has written all and closed answers a ping
 * with a reset, and drops what it has yet to deliver. */
static void keep_alive(websocket *ws) {
  double now = loop_now();
  if (ws->ping_at == NEVER)
    ws->ping_at = now + ws->ping_interval;
  if (now >= ws->ping_at) {
    if (ws->unanswered_pings * ws->ping_interval >= ws->patience && !may_be_held_up(ws)) {
      break_off(ws, "the server no longer answers");
      return;
    }
    send_control(ws, WSLAY_PING, &ws->input_size, sizeof ws->input_size);
    ws->unanswered_pings = may_be_held_up(ws) ? 0 : ws->unanswered_pings + 1;
    ws->ping_at = now + ws->ping_interval;
  }
  timer_start(&ws->timer, ws->wire->loop, ws->ping_at, ws->wire->waker);
}

size_t websocket_read(websocket *ws, char *out, size_t capacity, int *channel) {
  websocket_flush(ws);
  size_t size = 0;
  for (int step = 0; step < STEPS_PER_READ && ws->state == WEBSOCKET_OPEN; step++) {
    if (!ws->unread.size) {
      if (read_part(ws))
        continue;
      keep_alive(ws);
      return size;
    }
    if (size == capacity || (size && *channel != ws->channel))
      return size;
    size_t taken = ws->unread.size < capacity - size ? ws->unread.size : capacity - size;
    memcpy(out + size, ws->unread.bytes, taken);
    ws->unread = span_after(ws->unread, taken);
    *channel = ws->channel;
    size += taken;
  }
  timer_start(&ws->timer, ws->wire->loop, 0, ws->wire->waker);
  return size;
}

#include "net/wire.h"

/* The watch stops, so a reader that is busy elsewhere holds the server back and costs nothing. */
static void on_socket_ready(io_watch *watch, int events) {
  (void)events;
  wire *w = CONTAINER_OF(watch, wire, watch);
  io_watch_stop(watch);
  w->awaited = 0;
  wake(w->waker);
}

void wire_open(wire *w, CURL *handle, loop *l, waker *on_ready) {
  *w = (wire){.handle = handle, .loop = l, .waker = on_ready, .watch = {.ready = on_socket_ready}};
  curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &w->fd);
}

void wire_close(wire *w) {
  io_watch_stop(&w->watch);
}

static CURLcode await(wire *w, int event) {
  if (w->awaited & event)
    return CURLE_AGAIN;
  w->awaited |= event;
  return io_watch_start(&w->watch, w->loop, w->fd, w->awaited) ? CURLE_AGAIN : CURLE_OUT_OF_MEMORY;
}

CURLcode wire_send(wire *w, const char *bytes, size_t size, size_t *sent) {
  *sent = 0;
  CURLcode result = curl_easy_send(w->handle, bytes, size, sent);
  return result == CURLE_AGAIN ? await(w, IO_WRITE) : result;
}

CURLcode wire_receive(wire *w, char *out, size_t capacity, size_t *received) {
  *received = 0;
  CURLcode result = curl_easy_recv(w->handle, out, capacity, received);
  if (result == CURLE_AGAIN)
    return await(w, IO_READ);
  return result == CURLE_OK && !*received ? CURLE_GOT_NOTHING : result;
}

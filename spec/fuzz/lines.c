/* The framing of events and log lines. However a stream is cut up, the same lines come out. The
 * transfer and the client are replaced (--wrap), and the input's own bytes choose the cuts. */
#include "fuzz.h"

#include "kube/request/call.h"

typedef struct feed {
  kube_call call;
  const char *at, *end;
  bool starved;
} feed;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __wrap_transfer_resume(feed *f);
http_outcome __wrap_transfer_outcome(const feed *f);
bool __wrap_kube_client_is_revoked(const kube_client *client, fault *f);

void __wrap_transfer_resume(feed *f) {
  f->starved = !f->starved && f->at < f->end && *f->at % 3 == 0;
  if (f->starved || f->at == f->end)
    return;
  size_t piece = 1 + (unsigned char)*f->at % 64, left = (size_t)(f->end - f->at);
  piece = piece < left ? piece : left;
  buffer_add(&f->call.reply, f->at, piece);
  f->at += piece;
}

http_outcome __wrap_transfer_outcome(const feed *f) {
  return f->at < f->end ? HTTP_RUNNING : HTTP_COMPLETE;
}

bool __wrap_kube_client_is_revoked(const kube_client *client, fault *f) {
  (void)client, (void)f;
  return false;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  feed f = {.at = input, .end = input + size};
  f.call.transfer = (transfer *)&f;
  size_t offset = 0;
  for (;;) {
    const char *line;
    size_t length;
    if (kube_call_read_line(&f.call, &line, &length) == KUBE_PENDING)
      continue;
    if (!line)
      break;
    REQUIRE(offset + length <= size && memcmp(line, input + offset, length) == 0);
    REQUIRE(!memchr(line, '\n', length));
    offset += length;
    REQUIRE(offset == size || input[offset] == '\n');
    offset++;
    buffer event = {0};
    packed_parse(&(json_reader){.fault = &f.call.fault}, (span){line, length},
                 (packed_choice){PACKED_EVENT, true, NULL}, &event);
    buffer_free(&event);
  }
  REQUIRE(offset >= size);
  buffer_free(&f.call.reply);
  return 0;
}

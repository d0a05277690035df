/* A delta is the restored size, and then pieces, each followed by its own bytes. */
#include "data/delta.h"

typedef struct piece {
  uint16_t own_size, shared_start, shared_size;
} piece;

enum { SLOT_BITS = 12, SHORTEST_SHARED = sizeof(uint64_t) };

/* What a sample's memory holds. */
typedef struct indexed_sample {
  uint16_t starts[1 << SLOT_BITS]; /* where a word with this hash first comes */
  uint16_t size;
  char bytes[];
} indexed_sample;

static size_t slot_of(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return (word * 0x9E3779B97F4A7C15U) >> (64 - SLOT_BITS);
}

static const indexed_sample *index_once(buffer *memory, span bytes) {
  if (memory->data)
    return (const indexed_sample *)memory->data;
  size_t size = bytes.size < UINT16_MAX ? bytes.size : UINT16_MAX;
  if (!buffer_reserve(memory, sizeof(indexed_sample) + size))
    return NULL;
  indexed_sample *sample = memset(memory->data, 0, sizeof *sample);
  sample->size = (uint16_t)size;
  memcpy(sample->bytes, bytes.bytes, size);
  for (size_t end = size; end >= SHORTEST_SHARED; end--)
    sample->starts[slot_of(bytes.bytes + end - SHORTEST_SHARED)] =
        (uint16_t)(end - SHORTEST_SHARED);
  return sample;
}

static uint16_t shared_size(const indexed_sample *sample, size_t start, span bytes) {
  size_t most = sample->size - start < bytes.size ? sample->size - start : bytes.size;
  uint16_t size = 0;
  while (size < most && sample->bytes[start + size] == bytes.bytes[size])
    size++;
  return size;
}

static piece first_piece(const indexed_sample *sample, span bytes) {
  uint16_t own = 0;
  for (; own < bytes.size && own < UINT16_MAX; own++) {
    span rest = span_after(bytes, own);
    uint16_t start = rest.size >= SHORTEST_SHARED ? sample->starts[slot_of(rest.bytes)] : 0;
    uint16_t size = shared_size(sample, start, rest);
    if (size >= SHORTEST_SHARED)
      return (piece){own, start, size};
  }
  return (piece){.own_size = own};
}

void delta_write(buffer *out, delta_sample *sample, span bytes) {
  const indexed_sample *indexed = index_once(&sample->memory, bytes);
  out->failed |= !indexed;
  buffer_add(out, &(uint32_t){(uint32_t)bytes.size}, sizeof(uint32_t));
  while (indexed && bytes.size) {
    piece p = first_piece(indexed, bytes);
    buffer_add(out, &p, sizeof p);
    buffer_add(out, bytes.bytes, p.own_size);
    bytes = span_after(bytes, (size_t)p.own_size + p.shared_size);
  }
}

size_t delta_restored_size(span delta) {
  uint32_t size;
  memcpy(&size, delta.bytes, sizeof size);
  return size;
}

void delta_restore(char *out, const delta_sample *sample, span delta) {
  const indexed_sample *indexed = (const indexed_sample *)sample->memory.data;
  piece p;
  for (size_t at = sizeof(uint32_t); at < delta.size; at += sizeof p + p.own_size) {
    memcpy(&p, delta.bytes + at, sizeof p);
    out = mempcpy(out, delta.bytes + at + sizeof p, p.own_size);
    out = mempcpy(out, indexed->bytes + p.shared_start, p.shared_size);
  }
}

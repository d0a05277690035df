#include "data/diff.h"

#include "data/arena.h"

#include <sys/param.h>

enum {
  CONTEXT = 3,
  /* The search needs memory in the square of this. Past it, the rest is one replacement. */
  MOST_EDITS = 1000,
};

typedef struct line {
  span text;      /* without its newline */
  bool is_edited; /* the other side lacks it */
} line;

typedef struct side {
  line *lines;
  long count;
} side;

typedef struct differ {
  buffer *out; /* it fails if anything does */
  arena memory;
  side from, to;
  bool has_headings;
} differ;

/* A place between lines: how many of each side come before it. */
typedef struct point {
  long from, to;
} point;

/* NULL when memory or time is up. */
static void *take(differ *d, long count, size_t size) {
  void *items = d->out->failed || budget_is_overdue(d->memory.budget)
                    ? NULL
                    : arena_take(&d->memory, (size_t)count * size);
  d->out->failed = !items;
  return items;
}

static side split(differ *d, span text) {
  side s = {0};
  span skipped;
  for (span rest = text; span_cut(&rest, '\n', &skipped);)
    s.count++;
  s.lines = take(d, s.count, sizeof *s.lines);
  for (long i = 0; s.lines && i < s.count; i++)
    span_cut(&text, '\n', &s.lines[i].text);
  return s;
}

static bool are_same(const differ *d, long from, long to) {
  return from < d->from.count && to < d->to.count &&
         span_compare(d->from.lines[from].text, d->to.lines[to].text) == 0;
}

/* A round has, for each number of removed lines among its edits, how many lines of `from` the best
 * path passes. Whether the last edit of that path adds a line follows from the round before. */
static bool ends_by_adding(const long *before, long edits, long removed) {
  return removed == 0 || (removed < edits && before[removed - 1] < before[removed]);
}

static void mark_path(differ *d, long *const *rounds, long edits, long removed) {
  for (; edits > 0; edits--) {
    const long *before = rounds[edits - 1];
    long added = edits - removed;
    if (ends_by_adding(before, edits, removed))
      d->to.lines[before[removed] - removed + added - 1].is_edited = true;
    else
      d->from.lines[before[--removed]].is_edited = true;
  }
}

/* Myers' search. False when it takes too many edits. */
static bool mark_fewest_edits(differ *d) {
  long *rounds[MOST_EDITS + 1];
  const long *before = &(long){0};
  for (long edits = 0; edits <= MOST_EDITS; edits++) {
    long *reach = rounds[edits] = take(d, edits + 1, sizeof *reach);
    if (!reach)
      return false;
    for (long removed = 0; removed <= edits; removed++) {
      long from =
          ends_by_adding(before, edits, removed) ? before[removed] : before[removed - 1] + 1;
      long to = from - removed + (edits - removed);
      for (; are_same(d, from, to); to++)
        from++;
      reach[removed] = from;
      if (from == d->from.count && to == d->to.count) {
        mark_path(d, rounds, edits, removed);
        return true;
      }
    }
    before = reach;
  }
  return false;
}

static void mark_one_replacement(differ *d) {
  long first = 0;
  while (are_same(d, first, first))
    first++;
  point end = {d->from.count, d->to.count};
  while (MIN(end.from, end.to) > first && are_same(d, end.from - 1, end.to - 1))
    end = (point){end.from - 1, end.to - 1};
  for (long i = first; i < end.from; i++)
    d->from.lines[i].is_edited = true;
  for (long i = first; i < end.to; i++)
    d->to.lines[i].is_edited = true;
}

static bool is_edited(const side *s, long position) {
  return position < s->count && s->lines[position].is_edited;
}

static point past_edits(const differ *d, point at) {
  while (is_edited(&d->from, at.from))
    at.from++;
  while (is_edited(&d->to, at.to))
    at.to++;
  return at;
}

static point past_shared_lines(const differ *d, point at) {
  while (at.from < d->from.count && !is_edited(&d->from, at.from) && !is_edited(&d->to, at.to))
    at = (point){at.from + 1, at.to + 1};
  return at;
}

static bool is_end(const differ *d, point at) {
  return at.from == d->from.count && at.to == d->to.count;
}

static size_t count_leading(span text, const char *characters) {
  size_t count = 0;
  while (count < text.size && strchr(characters, text.bytes[count]))
    count++;
  return count;
}

/* The key of a line whose value is on the lines below. Empty for any other line. */
static span opened_key(span text) {
  while (text.size && strchr(" |>+-", text.bytes[text.size - 1]))
    text.size--;
  bool is_key =
      text.size && text.bytes[text.size - 1] == ':' && !memchr(text.bytes, ' ', text.size);
  return (span){text.bytes, is_key ? text.size - 1 : 0};
}

/* The keys of the maps that a line is in, such as " spec.template". */
static void write_heading(differ *d, const side *s, long position) {
  span own = s->lines[position].text;
  size_t depth = count_leading(own, " "), count = 0;
  /* The items of a list stand in the column of its key. */
  depth += span_starts_with(span_after(own, depth), span_of("- "));
  span *keys = take(d, (long)depth, sizeof *keys);
  while (keys && depth > 0 && position-- > 0) {
    span above = s->lines[position].text;
    size_t column = count_leading(above, " -");
    span key = column < depth ? opened_key(span_after(above, column)) : (span){0};
    if (key.size) {
      depth = column;
      keys[count++] = key;
    }
  }
  for (char separator = ' '; count-- > 0; separator = '.') {
    buffer_add_char(d->out, separator);
    buffer_add(d->out, keys[count].bytes, keys[count].size);
  }
}

static void write_range(buffer *out, char mark, long start, long end) {
  buffer_format(out, "%c%ld,%ld ", mark, end > start ? start + 1 : start, end - start);
}

static void write_lines(buffer *out, char mark, const side *s, long start, long end) {
  for (long i = start; i < end; i++) {
    buffer_add_char(out, mark);
    buffer_add(out, s->lines[i].text.bytes, s->lines[i].text.size);
    buffer_add_char(out, '\n');
  }
}

/* From the start of its first edit to the end of its last. */
static void write_hunk(differ *d, point start, point end) {
  long lead = MIN(CONTEXT, start.from), trail = MIN(CONTEXT, d->from.count - end.from);
  buffer_add_text(d->out, "@@ ");
  write_range(d->out, '-', start.from - lead, end.from + trail);
  write_range(d->out, '+', start.to - lead, end.to + trail);
  buffer_add_text(d->out, "@@");
  if (d->has_headings && is_edited(&d->from, start.from))
    write_heading(d, &d->from, start.from);
  else if (d->has_headings)
    write_heading(d, &d->to, start.to);
  buffer_add_char(d->out, '\n');

  write_lines(d->out, ' ', &d->from, start.from - lead, start.from);
  for (point at = start; at.from < end.from || at.to < end.to;) {
    point edited = past_edits(d, at);
    write_lines(d->out, '-', &d->from, at.from, edited.from);
    write_lines(d->out, '+', &d->to, at.to, edited.to);
    at = past_shared_lines(d, edited);
    write_lines(d->out, ' ', &d->from, edited.from, MIN(at.from, end.from + trail));
  }
}

static void write_hunks(differ *d) {
  point next = past_shared_lines(d, (point){0});
  while (!is_end(d, next)) {
    point start = next, end;
    do {
      end = past_edits(d, next);
      next = past_shared_lines(d, end);
    } while (!is_end(d, next) && next.from - end.from <= 2L * CONTEXT);
    write_hunk(d, start, end);
  }
}

void diff_write_hunks(buffer *out, span from, span to, bool has_headings) {
  differ d = {.out = out, .memory.budget = out->budget, .has_headings = has_headings};
  d.from = split(&d, from);
  d.to = split(&d, to);
  if (d.from.lines && d.to.lines) {
    if (!(d.from.count && d.to.count && mark_fewest_edits(&d)))
      mark_one_replacement(&d);
    write_hunks(&d);
  }
  arena_free(&d.memory);
}

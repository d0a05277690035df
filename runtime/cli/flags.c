#include "cli/flags.h"

#include "data/duration.h"
#include "data/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef enum flag_kind { SWITCH, TEXT, DURATION, SIZE } flag_kind;

/* Where a flag counts. Each place includes those before it. One that is SHARED counts after the
 * script, and reaches the script too. */
typedef enum place { BEFORE_SCRIPT, AFTER_SUBCOMMAND, AFTER_SCRIPT, SHARED } place;

typedef struct flag {
  const char *name;
  size_t offset;
  flag_kind kind;
  place reach;
} flag;

static const flag known_flags[] = {
    {"--kubeconfig", offsetof(flags, kubeconfig), TEXT, AFTER_SCRIPT},
    {"--context", offsetof(flags, context), TEXT, AFTER_SCRIPT},
    {"--dry-run", offsetof(flags, dry_run), SWITCH, AFTER_SCRIPT},
    {"--read-only", offsetof(flags, read_only), SWITCH, AFTER_SCRIPT},
    {"--local", offsetof(flags, local), SWITCH, AFTER_SCRIPT},
    {"--plan", offsetof(flags, plan), SWITCH, SHARED},
    {"--plan-full", offsetof(flags, plan_full), SWITCH, SHARED},
    {"--plan-file", offsetof(flags, plan_file), TEXT, SHARED},
    {"--ask", offsetof(flags, ask), SWITCH, SHARED},
    {"--journal", offsetof(flags, journal), TEXT, SHARED},
    {"--undo-on-error", offsetof(flags, undo_on_error), SWITCH, SHARED},
    {"--namespace", offsetof(flags, namespace), TEXT, AFTER_SUBCOMMAND},
    {"-n", offsetof(flags, namespace), TEXT, AFTER_SUBCOMMAND},
    {"--as", offsetof(flags, as), TEXT, AFTER_SUBCOMMAND},
    {"--request-timeout", offsetof(flags, request_timeout), DURATION, AFTER_SUBCOMMAND},
    {"-v", offsetof(flags, verbose), SWITCH, AFTER_SUBCOMMAND},
    {"--log-format", offsetof(flags, log_format), TEXT, BEFORE_SCRIPT},
    {"--sandbox", offsetof(flags, sandbox), SWITCH, BEFORE_SCRIPT},
    {"--max-memory", offsetof(flags, max_memory), SIZE, BEFORE_SCRIPT},
    {"--max-time", offsetof(flags, max_time), DURATION, BEFORE_SCRIPT},
    {"-e", offsetof(flags, code), TEXT, BEFORE_SCRIPT},
    {"-p", offsetof(flags, expression), TEXT, BEFORE_SCRIPT},
    {"--output", offsetof(flags, format), TEXT, BEFORE_SCRIPT},
    {"-o", offsetof(flags, format), TEXT, BEFORE_SCRIPT},
    {"--all-namespaces", offsetof(flags, all_namespaces), SWITCH, BEFORE_SCRIPT},
    {"-A", offsetof(flags, all_namespaces), SWITCH, BEFORE_SCRIPT},
    {"-i", offsetof(flags, interactive), SWITCH, BEFORE_SCRIPT},
    {"--version", offsetof(flags, version), SWITCH, BEFORE_SCRIPT},
    {"--help", offsetof(flags, help), SWITCH, BEFORE_SCRIPT},
    {"-h", offsetof(flags, help), SWITCH, BEFORE_SCRIPT},
    {0},
};

static const char *const formats[] = {"table", "wide", "yaml", "json",
                                      "jsonl", "name", "csv",  NULL};
#define FORMAT_NAMES "table, wide, yaml, json, jsonl, name or csv"

void flags_print_help(void) {
  puts("Usage: klua [flags] SCRIPT [ARG...]   run a Lua script; - reads it from stdin\n"
       "       klua [flags] -e CODE [ARG...]  run CODE\n"
       "       klua [flags] -p EXPR [ARG...]  print the value of EXPR\n"
       "       klua [flags]                   start the prompt\n"
       "       klua diff|apply|delete PATH... manifests, or a kustomize or helm folder\n"
       "       klua bundles [-A]              list the bundles that were applied by name\n"
       "       klua export -o DIR [KIND...]   write a namespace as manifests\n"
       "       klua undo [--force] FILE       take back the writes of a journal\n"
       "       klua validate [--schemas DIR] [--crds PATH]... [--strict] PATH...\n"
       "       klua schemas -o DIR\n"
       "       klua types [--crds PATH]... -o DIR\n"
       "       klua local install|up|status|down\n"
       "\n"
       "Cluster:\n"
       "  --kubeconfig FILE       instead of $KUBECONFIG or ~/.kube/config\n"
       "  --context NAME          instead of the current context\n"
       "  -n, --namespace NAME    instead of the context's namespace\n"
       "  --as USER               impersonate USER\n"
       "  --request-timeout TIME  for each request, such as 10s\n"
       "  --local                 start a private cluster, and remove it at the end\n"
       "\n"
       "Safety:\n"
       "  --plan                  store nothing, and show what would change\n"
       "  --plan-full             the same, with all of each new or deleted object\n"
       "  --plan-file FILE        the same, and write the plan as JSON\n"
       "  --ask                   show each write, and ask before making it\n"
       "  --journal FILE          record the writes, for klua undo\n"
       "  --undo-on-error         take the writes back if the script fails\n"
       "  --dry-run               the server checks each write and stores nothing\n"
       "  --read-only             refuse every write\n"
       "  --sandbox               no files, processes, environment or credentials\n"
       "  --max-memory SIZE       end the script at this much memory, such as 64M\n"
       "  --max-time TIME         end the script after this long, such as 2s\n"
       "\n"
       "With -p:\n"
       "  -o, --output FORMAT     " FORMAT_NAMES "\n"
       "  -A, --all-namespaces    lists cover all namespaces\n"
       "\n"
       "Other:\n"
       "  -i                      start the prompt after the script\n"
       "  -v                      log each request to stderr\n"
       "  --log-format FORMAT     text or json, for the log, warnings and errors\n"
       "  --version, -h, --help\n"
       "\n"
       "--local, --context, --kubeconfig and the safety flags from --plan to --read-only\n"
       "also count after SCRIPT, up to a --.");
}

__attribute__((format(printf, 1, 2))) static bool refuse(const char *format, ...) {
  char text[512];
  PRINT_ARGUMENTS(text, format);
  for (char *c = text; *c; c++)
    if ((unsigned char)*c < ' ')
      *c = '?';
  fprintf(stderr, "klua: %s\nTry 'klua --help'.\n", text);
  return false;
}

static bool set_duration(const flag *which, double *target, const char *value) {
  duration time;
  bool ok = duration_parse(value, DURATION_FLAG, &time);
  *target = ok ? (double)time.seconds + (double)time.nanoseconds / 1e9 : 0;
  return *target > 0 || refuse("%s needs a time above 0, such as 500ms, 2s or 1m30s, not '%s'",
                               which->name, value);
}

/* Bare bytes, or a sum such as 1G512M, where M may also be Mi, MB or MiB. 0 if it is neither. */
static double parse_size(const char *text) {
  static const char units[] = "KMG";
  double total = 0;
  for (const char *rest = text; *rest;) {
    char *end;
    double number = strtod(rest, &end);
    if (end == rest || end != rest + strspn(rest, "0123456789."))
      return 0;
    if (!*end)
      return rest == text ? number : 0;
    const char *unit = strchr(units, toupper((unsigned char)*end));
    rest = end + 1 + strcspn(end + 1, "0123456789.");
    size_t size = (size_t)(rest - end - 1);
    if (!unit || (strncasecmp(end + 1, "iB", size) != 0 && strncasecmp(end + 1, "B", size) != 0))
      return 0;
    total += number * (1024 << 10 * (unit - units));
  }
  return total;
}

static bool set_size(const flag *which, size_t *target, const char *value) {
  double bytes = parse_size(value);
  if (bytes < 1 << 20 || bytes > (double)(SIZE_MAX / 2))
    return refuse("%s needs a size of 1M or more, such as 64M, not '%s'", which->name, value);
  *target = (size_t)bytes;
  return true;
}

static const flag *find_flag(const char *word, place here) {
  size_t size = strcspn(word, "=");
  for (const flag *which = known_flags; which->name; which++)
    if (which->reach >= here && strlen(which->name) == size && !strncmp(which->name, word, size))
      return which;
  return NULL;
}

/* Takes the flag at **words, and moves past its value if that is a word of its own. */
static bool take_flag(flags *f, const flag *which, char ***words) {
  void *target = (char *)f + which->offset;
  const char *equals = strchr(**words, '=');
  if (which->kind == SWITCH) {
    *(bool *)target = true;
    return !equals || refuse("%s takes no value", which->name);
  }
  const char *value = equals ? equals + 1 : *++*words;
  bool is_code = target == &f->code || target == &f->expression;
  /* An unset shell variable must not swallow --dry-run, or fall back to another cluster. */
  if (!value || (!is_code && (!*value || (!equals && *value == '-'))))
    return refuse("%s needs a value", which->name);
  if (is_code && *(const char **)target)
    return refuse("%s can be given only once", which->name);
  if (which->kind == DURATION)
    return set_duration(which, target, value);
  if (which->kind == SIZE)
    return set_size(which, target, value);
  *(const char **)target = value;
  return true;
}

/* Unicode's dashes, the minus signs and the soft hyphen: what a web page or a chat makes of "-". */
static const char *const dashes[] = {
    "-",      "\u00AD", "\u058A", "\u05BE", "\u1400",     "\u1806",     "\u2010",
    "\u2011", "\u2012", "\u2013", "\u2014", "\u2015",     "\u2043",     "\u2053",
    "\u207B", "\u208B", "\u2212", "\u2E17", "\u2E1A",     "\u2E3A",     "\u2E3B",
    "\u2E40", "\u2E5D", "\u301C", "\u3030", "\u30A0",     "\u30FC",     "\uFE31",
    "\uFE32", "\uFE58", "\uFE63", "\uFF0D", "\U00010D6E", "\U00010EAD", NULL,
};

static size_t dash_size(const char *text) {
  for (const char *const *dash = dashes; *dash; dash++)
    if (text_starts_with(text, *dash))
      return strlen(*dash);
  return 0;
}

const char *flags_skip_dashes(const char *word) {
  while (dash_size(word))
    word += dash_size(word);
  return word;
}

/* Whether a word has a flag's letters, as -dryRun and --dry_run have those of --dry-run. */
static bool resembles(const char *word, const char *name) {
  if (!dash_size(word))
    return false;
  for (;; word++, name++) {
    while (*word == '_' || dash_size(word))
      word = flags_skip_dashes(word + strspn(word, "_"));
    name += strspn(name, "-");
    if (!*name || tolower((unsigned char)*word) != *name)
      return !*name && (!*word || *word == '=');
  }
}

static bool has_ascii_name(const char *word) {
  while (*word && *word != '=' && isascii(*word))
    word++;
  return !*word || *word == '=';
}

static bool is_among(const char *word, const char *const *words) {
  while (*words && !text_is(*words, word))
    words++;
  return *words != NULL;
}

/* Passed on to the script, a misspelt guard would let it write, and a flag with a pasted dash would
 * leave it on another cluster. A word such as -context may well be the script's own. */
static const char *misspelt_flag(const char *word) {
  static const char *const guards[] = {"--dry-run", "--read-only", "--plan", NULL};
  for (const flag *which = known_flags; which->name; which++) {
    bool is_guard = is_among(which->name, guards);
    if (which->reach >= AFTER_SCRIPT && resembles(word, which->name) &&
        (is_guard || !has_ascii_name(word)))
      return which->name;
  }
  return NULL;
}

/* A script's own --plan=premium is none of klua's, but --plan=true must not let it write. */
static bool is_scripts_own(const flag *which, const char *word) {
  static const char *const yes[] = {"=true", "=True", "=TRUE", "=1", "=yes", "=y", "=on", NULL};
  const char *value = strchr(word, '=');
  return which->reach == SHARED && which->kind == SWITCH && value && !is_among(value, yes);
}

/* A script that is named like one of the later subcommands keeps running as it did. */
static bool is_subcommand(const char *word) {
  static const char *const first[] = {"local", "validate", "types", NULL};
  static const char *const later[] = {"apply",  "bundles", "delete", "diff",
                                      "export", "schemas", "undo",   NULL};
  struct stat file;
  return is_among(word, first) ||
         (is_among(word, later) && (stat(word, &file) != 0 || S_ISDIR(file.st_mode)));
}

/* Takes the first word that is no flag, and returns the place after it. */
static place take_operand(flags *f, const char *word, bool after_dashes) {
  if (f->code || f->expression) {
    f->arguments[f->argument_count++] = word;
    /* An expression has no flags of its own. */
    return f->expression ? BEFORE_SCRIPT : AFTER_SCRIPT;
  } else if (!after_dashes && is_subcommand(word)) {
    f->arguments[0] = f->subcommand = word;
    return AFTER_SUBCOMMAND;
  } else {
    f->arguments[0] = f->script = word;
  }
  return AFTER_SCRIPT;
}

static bool check_combination(const flags *f) {
  if (f->local && (f->kubeconfig || f->context))
    return refuse("--local cannot be combined with %s", f->context ? "--context" : "--kubeconfig");
  if (text_is(f->subcommand, "local") && (f->plan || f->ask || f->journal || f->undo_on_error))
    return refuse("'klua local' cannot be planned or taken back");
  if (f->subcommand && (f->sandbox || f->interactive))
    return refuse("%s does not apply to 'klua %s'", f->sandbox ? "--sandbox" : "-i", f->subcommand);
  if (f->expression && f->code)
    return refuse("-p cannot be combined with -e");
  if (f->expression && !*f->expression)
    return refuse("-p needs a value");
  if (!f->expression && (f->format || f->all_namespaces))
    return refuse("%s goes with -p, or after a subcommand or script that takes it",
                  f->format ? "-o" : "-A");
  if (f->log_format && !text_is(f->log_format, "text") && !text_is(f->log_format, "json"))
    return refuse("unknown format '%s'; --log-format takes text or json", f->log_format);
  if (f->format && !is_among(f->format, formats))
    return refuse("unknown format '%s'; -o takes " FORMAT_NAMES, f->format);
  return true;
}

bool flags_parse(flags *f, int argc, char **argv) {
  *f = (flags){.arguments = (const char **)argv, .argument_count = argc > 0};
  f->flaggable_count = f->argument_count;
  place here = BEFORE_SCRIPT;
  bool after_dashes = false;
  for (char **words = argv + f->argument_count; *words; words++) {
    const char *word = *words;
    const flag *which = after_dashes ? NULL : find_flag(word, here);
    if (which) {
      bool is_shared = here == AFTER_SCRIPT && which->reach == SHARED;
      const char *next = words[1];
      if (!(is_shared && is_scripts_own(which, word)) && !take_flag(f, which, &words))
        return false;
      if (is_shared)
        f->arguments[f->argument_count++] = word;
      if (is_shared && *words == next)
        f->arguments[f->argument_count++] = next;
    } else if (!after_dashes && strcmp(word, "--") == 0) {
      after_dashes = true;
      if (f->subcommand)
        f->arguments[f->argument_count++] = word;
    } else if (!after_dashes && misspelt_flag(word)) {
      return refuse("unknown flag %s%s; did you mean %s?", word,
                    has_ascii_name(word) ? "" : ", with a typographic dash", misspelt_flag(word));
    } else if (here != BEFORE_SCRIPT) {
      f->arguments[f->argument_count++] = word;
    } else if (!after_dashes && text_starts_with(word, "-o") && is_among(word + 2, formats)) {
      f->format = word + 2;
    } else if (!after_dashes && word[0] == '-' && word[1]) {
      return refuse("unknown flag %s", word);
    } else {
      /* A -- before the script protects only its name. */
      here = take_operand(f, word, after_dashes);
      after_dashes = after_dashes && (f->code || f->expression);
    }
    if (!after_dashes)
      f->flaggable_count = f->argument_count;
  }
  /* An undo's steps build on each other, which a dry run cannot follow. */
  f->plan |= f->plan_full || f->plan_file || (f->dry_run && text_is(f->subcommand, "undo"));
  /* As with kubectl diff, 1 says that there are differences. */
  f->failure_status = text_is(f->subcommand, "diff") ? 2 : EXIT_FAILURE;
  return check_combination(f);
}

bool flags_has(const char *word) {
  return find_flag(word, AFTER_SUBCOMMAND) != NULL;
}

static bool is_flag_with_pasted_dash(const char *word) {
  const char *name = flags_skip_dashes(word);
  return name != word + strspn(word, "-") && isalpha((unsigned char)*name);
}

bool flags_take_rest(flags *f) {
  int kept = f->argument_count > 0;
  for (int i = kept; i < f->flaggable_count; i++) {
    const char *word = f->arguments[i],
               *next = i + 1 < f->flaggable_count ? f->arguments[i + 1] : NULL;
    const flag *which = find_flag(word, AFTER_SUBCOMMAND);
    if (is_flag_with_pasted_dash(word))
      return refuse("unknown flag %s, with a typographic dash", word);
    if (!which || is_scripts_own(which, word)) {
      f->arguments[kept++] = word;
      continue;
    }
    char *pair[] = {(char *)word, (char *)next}, **last = pair;
    if (!take_flag(f, which, &last))
      return false;
    i += (int)(last - pair);
  }
  int rest = f->argument_count - f->flaggable_count;
  memmove(f->arguments + kept, f->arguments + f->flaggable_count, (size_t)rest * sizeof(char *));
  f->flaggable_count = kept;
  f->argument_count = kept + rest;
  return true;
}

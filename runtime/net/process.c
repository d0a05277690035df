#include "net/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A library may not handle SIGCHLD, and pidfds are missing under some container runtimes. So the
 * exit is polled for, at an interval that grows with the process's age. */
#define SHORTEST_CHECK_S 0.001
#define LONGEST_CHECK_S 0.1

struct process {
  loop *loop;
  pid_t pid;
  bool detached, ended;
  int status;
  double eventful_at;
  timer check;
  io_watch output;
  bool (*on_output)(void *user, const char *bytes, size_t size);
  void *user;
  waker *waker;
};

static size_t count_strings(const char *const *strings) {
  size_t count = 0;
  while (strings && strings[count])
    count++;
  return count;
}

static bool is_same_variable(const char *a, const char *b) {
  size_t size = strcspn(a, "=");
  return size == strcspn(b, "=") && strncmp(a, b, size) == 0;
}

/* The strings are borrowed. Of two settings of a name, the later wins. */
static const char **merge_environment(const char *const *extra) {
  size_t own = count_strings((const char *const *)environ), added = count_strings(extra), size = 0;
  const char **merged = calloc(own + added + 1, sizeof *merged);
  for (size_t i = 0; merged && i < own + added; i++) {
    const char *setting = i < own ? environ[i] : extra[i - own];
    bool replaced = !strchr(setting, '=');
    for (size_t later = i < own ? 0 : i - own + 1; later < added; later++)
      replaced |= is_same_variable(extra[later], setting);
    if (!replaced)
      merged[size++] = setting;
  }
  return merged;
}

/* Runs between fork and exec. Returns only on failure. */
static void become(const process_options *options, const char **env, int output, pid_t parent) {
  sigset_t none;
  sigemptyset(&none);
  for (int number = 1; number < NSIG; number++)
    signal(number, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, NULL);
  if (options->tie != PROCESS_CHILD)
    setsid();
  if (options->tie != PROCESS_DETACHED &&
      (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
    return;
  for (int target = 0; target < 3; target++) {
    int fd = target == STDOUT_FILENO && output >= 0 ? output : options->stdio[target];
    if (fd == PROCESS_INHERIT)
      continue;
    if (dup2(fd == PROCESS_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC) : fd, target) < 0)
      return;
  }
  /* A server would hold our sockets and pipes open for as long as it lives. */
  if (options->tie != PROCESS_CHILD)
    close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  if (!options->directory || chdir(options->directory) == 0)
    execvpe(options->argv[0], (char *const *)options->argv, (char *const *)env);
}

/* Returns 0 or an errno value, the child's included. */
static int launch(process *p, const process_options *options, int output) {
  int report[2], error = 0;
  const char **env = merge_environment(options->env);
  if (!env || pipe2(report, O_CLOEXEC) != 0) {
    error = errno;
    free(env);
    return error;
  }
  /* Our handlers must not run in the child before it has reset them. */
  sigset_t all, outer;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &outer);
  pid_t parent = getpid();
  p->pid = fork();
  if (p->pid == 0) {
    become(options, env, output, parent);
    error = errno;
    _exit(write(report[1], &error, sizeof error) < 0 ? 126 : 127);
  }
  error = p->pid < 0 ? errno : 0;
  pthread_sigmask(SIG_SETMASK, &outer, NULL);
  close(report[1]);
  while (read(report[0], &error, sizeof error) < 0 && errno == EINTR) {
  }
  close(report[0]);
  free(env);
  return error;
}

static void close_output(process *p) {
  io_watch_stop(&p->output);
  if (p->output.fd >= 0)
    close(p->output.fd);
  p->output.fd = -1;
}

static void read_output(io_watch *watch, int events) {
  (void)events;
  process *p = CONTAINER_OF(watch, process, output);
  char chunk[16384];
  ssize_t size;
  while ((size = read(watch->fd, chunk, sizeof chunk)) > 0 &&
         p->on_output(p->user, chunk, (size_t)size)) {
  }
  if (size < 0 && (errno == EAGAIN || errno == EINTR))
    return;
  close_output(p);
  p->eventful_at = loop_now();
  wake(p->waker);
}

process *process_start(loop *l, const process_options *options) {
  process *p = malloc(sizeof *p);
  if (!p)
    return NULL;
  *p = (process){
      .loop = l,
      .eventful_at = loop_now(),
      .output = {.fd = -1, .ready = read_output},
      .on_output = options->on_output,
      .user = options->user,
      .waker = options->waker,
  };
  int ends[2] = {-1, -1};
  bool ready =
      !p->on_output || (pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
                        io_watch_start(&p->output, l, ends[0], IO_READ));
  p->output.fd = ends[0];
  int error = ready ? launch(p, options, ends[1]) : errno;
  if (ends[1] >= 0)
    close(ends[1]);
  if (error) {
    process_free(p);
    errno = error;
    return NULL;
  }
  p->detached = options->tie == PROCESS_DETACHED;
  return p;
}

pid_t process_id(const process *p) {
  return p->pid;
}

bool process_poll(process *p, int *status) {
  int raw = 0;
  /* An error means that the embedding program has reaped it. */
  if (!p->ended && waitpid(p->pid, &raw, WNOHANG) != 0) {
    p->ended = true;
    p->status = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
    /* A grandchild may keep the pipe open, so take what is there and no more. */
    if (p->output.fd >= 0)
      read_output(&p->output, IO_READ);
    close_output(p);
  }
  double now = loop_now();
  double pause = fmin(LONGEST_CHECK_S, SHORTEST_CHECK_S + (now - p->eventful_at) / 4);
  timer_start(&p->check, p->loop, p->ended ? NEVER : now + pause, p->waker);
  *status = p->status;
  return p->ended;
}

void process_signal(process *p, int signal_number) {
  if (!p->ended && p->pid > 0)
    kill(p->pid, signal_number);
  p->eventful_at = loop_now();
}

void process_attach(process *p) {
  p->detached = false;
}

void process_free(process *p) {
  if (!p)
    return;
  if (!p->detached)
    process_signal(p, SIGKILL);
  while (!p->ended && p->pid > 0 && waitpid(p->pid, NULL, p->detached ? WNOHANG : 0) < 0 &&
         errno == EINTR) {
  }
  timer_stop(&p->check);
  close_output(p);
  free(p);
}

#include "cli/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* A handler has no other way to its state. */
static klua_host *_Atomic target;
static atomic_int received;

static bool stdout_is_closed(void) {
  int saved = errno;
  struct pollfd out = {.fd = STDOUT_FILENO};
  bool closed = poll(&out, 1, 0) > 0;
  errno = saved;
  return closed;
}

static void on_signal(int number) {
  if (number == SIGPIPE && !stdout_is_closed())
    return;
  int earlier = 0;
  if (atomic_compare_exchange_strong(&received, &earlier, number)) {
    klua_host *host = target;
    if (host)
      klua_interrupt(host);
  } else if (number == SIGINT) {
    /* Not for SIGTERM, which timeout(1) and others deliver twice. */
    _exit(128 + number);
  }
}

void signals_install(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  /* Without SA_RESTART, so that a script blocked in io.read wakes up. */
  struct sigaction action = {.sa_handler = on_signal}, before;
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    sigaction(numbers[i], NULL, &before);
    bool under_nohup = numbers[i] == SIGHUP && before.sa_handler == SIG_IGN;
    if (!under_nohup)
      sigaction(numbers[i], &action, NULL);
  }
}

void signals_direct_to(klua_host *host) {
  target = host;
}

int signals_received(void) {
  return received;
}

void signals_forget(void) {
  received = 0;
}

/* Drives a script from the program's own poll loop, which also watches stdin: Enter stops it. */
#include <klua.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static const char script[] = "local Namespace = kube:resource 'v1/Namespace'\n"
                             "while true do\n"
                             "  print(#Namespace:list() .. ' namespaces')\n"
                             "  klua.sleep(1)\n"
                             "end\n";

int main(void) {
  klua_host *host = klua_new();
  if (!host)
    return 1;
  struct pollfd watched[] = {
      {.fd = klua_fd(host), .events = POLLIN},
      {.fd = STDIN_FILENO, .events = POLLIN},
  };

  klua_status status = klua_start_string(host, script, "counter");
  while (status == KLUA_PENDING) {
    if (poll(watched, 2, klua_timeout_ms(host)) > 0 && watched[1].revents) {
      klua_interrupt(host);
      watched[1].fd = -1;
    }
    status = klua_step(host);
  }

  if (status == KLUA_INTERRUPTED)
    puts("stopped");
  else
    fprintf(stderr, "%s\n", klua_error(host));
  klua_free(host);
  return status != KLUA_INTERRUPTED;
}

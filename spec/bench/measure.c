/* measure REPORT COMMAND...: runs the command, and writes its wall time, CPU time and peak memory
 * to the file REPORT as JSON. The shell's `time` is too coarse for a command that takes 20 ms. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
  return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  double started = now();
  pid_t child = fork();
  if (child == 0) {
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    _exit(127);
  }
  int status;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) < 0)
    return 1;
  double wall = now() - started;
  FILE *report = fopen(argv[1], "w");
  if (!report)
    return 1;
  fprintf(report, "{\"wall\":%f,\"cpu\":%f,\"memory\":%f}\n", wall,
          seconds(usage.ru_utime) + seconds(usage.ru_stime), (double)usage.ru_maxrss * 1024 / 1e6);
  return fclose(report) != 0 || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}

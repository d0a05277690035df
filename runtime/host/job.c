/* Jobs: runs that each have a group of tasks, and keep their own outcome. */
#include "host/host.h"

#include <stdlib.h>

struct klua_job {
  klua_host *host; /* not to be used once the job has ended */
  host_run run;
  task_group tasks;
  timer timer;
  chain link; /* in the host's due_jobs, or afterwards in its ended_jobs */
  klua_status status;
  host_error error;
  void *user;
  bool abandoned; /* freed by the program while in flight, and so by us when it ends */
};

static void make_due(waker *self) {
  klua_job *job = CONTAINER_OF(self, klua_job, tasks.waker);
  if (job->status == KLUA_PENDING && chain_is_alone(&job->link))
    chain_append(&job->host->due_jobs, &job->link);
}

static void destroy(klua_job *job) {
  chain_remove(&job->link);
  run_free_results(&job->run);
  error_free(&job->error);
  free(job);
}

/* Takes what run_start or run_advance has returned. Those leave their error in the host, so the
 * caller has set the host's own aside. */
static void update(klua_job *job, klua_status status, host_error hosts_error) {
  klua_host *host = job->host;
  job->error = host_swap_error(host, hosts_error);
  job->status = status;
  if (status == KLUA_PENDING) {
    error_free(&job->error);
    timer_start(&job->timer, host->context->loop, run_next_due(&job->run), &job->tasks.waker);
    return;
  }
  timer_stop(&job->timer);
  chain_remove(&job->tasks.link);
  group_add_all(host->run.tasks, &job->tasks); /* what KLUA_KEEP_TASKS has left running */
  chain_append(&host->ended_jobs, &job->link);
}

klua_job *klua_submit(klua_host *host, const char *function, const char *arguments) {
  if (host->busy || !function) {
    host_fail(host, KLUA_MISUSE,
              function ? "a callback cannot submit a job" : "the function's name is NULL");
    return NULL;
  }
  klua_job *job = calloc(1, sizeof *job);
  if (!job) {
    host_fail(host, KLUA_NO_MEMORY, "not enough memory");
    return NULL;
  }
  job->host = host;
  job->status = KLUA_PENDING;
  job->run.tasks = &job->tasks;
  job->tasks = (task_group){.quota = &job->run.quota, .waker = {make_due}};
  host_error kept = host_swap_error(host, (host_error){0});
  host_call call = {function, arguments};
  klua_status status = run_start(host, &job->run, host_prepare_call, 0, &call);
  chain_append(&host->context->other_groups, &job->tasks.link);
  update(job, status, kept);
  return job;
}

void host_advance_jobs(klua_host *host) {
  while (!chain_is_alone(&host->due_jobs)) {
    klua_job *job = CONTAINER_OF(host->due_jobs.next, klua_job, link);
    chain_remove(&job->link);
    host_error kept = host_swap_error(host, (host_error){0});
    update(job, run_advance(host, &job->run), kept);
    if (job->abandoned && job->status != KLUA_PENDING)
      destroy(job);
  }
}

void host_cancel_jobs(klua_host *host) {
  CHAIN_EACH (link, &host->context->other_groups)
    klua_job_cancel(CONTAINER_OF(link, klua_job, tasks.link));
}

void host_disown_jobs(klua_host *host) {
  while (klua_next_ended_job(host))
    continue;
}

klua_job *klua_next_ended_job(klua_host *host) {
  if (chain_is_alone(&host->ended_jobs))
    return NULL;
  klua_job *job = CONTAINER_OF(host->ended_jobs.next, klua_job, link);
  chain_remove(&job->link);
  return job;
}

klua_job *klua_current_job(const klua_host *host) {
  host_run *run = host_current_run(host);
  if (run == &host->run)
    return NULL;
  klua_job *job = CONTAINER_OF(run, klua_job, run);
  return job->abandoned ? NULL : job;
}

klua_status klua_job_wait(klua_job *job) {
  while (job->status == KLUA_PENDING) {
    /* The run could end meanwhile, and nobody would learn how. */
    if (job->host->run.task)
      return host_fail(job->host, KLUA_MISUSE, "cannot wait for a job during a run");
    klua_status status = host_wait_once(job->host);
    if (status == KLUA_MISUSE || status == KLUA_NO_MEMORY)
      return status;
  }
  return job->status;
}

void klua_job_cancel(klua_job *job) {
  if (job->status != KLUA_PENDING)
    return;
  group_interrupt(&job->tasks);
  make_due(&job->tasks.waker);
}

void klua_job_free(klua_job *job) {
  if (job && job->status == KLUA_PENDING) {
    job->abandoned = true;
    klua_job_cancel(job);
  } else if (job) {
    destroy(job);
  }
}

klua_status klua_job_status(const klua_job *job) {
  return job->status;
}

const char *klua_job_result(const klua_job *job) {
  return job->run.result.data;
}

const char *klua_job_results(const klua_job *job) {
  return job->run.results.data;
}

const char *klua_job_error(const klua_job *job) {
  return error_text(&job->error);
}

const char *klua_job_error_field(const klua_job *job, const char *name) {
  return error_field_text(&job->error, name);
}

int klua_job_error_code(const klua_job *job) {
  return job->error.code;
}

void klua_job_set_user(klua_job *job, void *user) {
  job->user = user;
}

void *klua_job_user(const klua_job *job) {
  return job->user;
}

/* Tasks: Lua coroutines that the scheduler resumes when what they wait for may have happened. */
#pragma once

#include "task/context.h"

#define TASK_TYPE "klua.Task"
/* How long a cancelled task may go on cleaning up. */
#define TASK_GRACE_S 5.0
/* How long a failed task may wait to be joined before it is warned of. */
#define TASK_JOIN_PATIENCE_S 1.0

typedef enum task_state { TASK_RUNNING, TASK_DONE, TASK_FAILED } task_state;

/* The user values of a task's userdata. */
enum {
  TASK_THREAD = 1,
  TASK_OUTCOME,   /* a table of results with `n`, or the error */
  TASK_TRACEBACK, /* set when the error is not one of klua's */
  TASK_POSITION,  /* "file:line" of the error, if known */
  TASK_FENCE,     /* see task_push_fence */
};

/* A userdata that the registry keeps alive while it runs, or has a failure that nobody has seen. */
typedef struct task {
  context *context;
  task_group *group; /* valid while `group_link` is in one of its lists */
  lua_State *thread;
  lua_State *pausable; /* `thread`, but see task_enter_coroutine */
  int anchor;
  task_state state;
  bool background; /* the end of a script cancels it instead of waiting for it */
  bool started, parked, joined;
  bool stuck;      /* parked with no deadline on something that only another task can do */
  bool deadlocked; /* its next wait raises */
  bool cancel_pending;
  bool warned;         /* its failure has been logged */
  bool quitting;       /* see task_quit */
  double due;          /* the hook cancels it if it is computing then; else NEVER */
  double cancelled_at; /* NEVER unless cancelled */
  double kill_at;      /* from this time on it is closed instead of resumed */
  double held_until;   /* of a cancellation that a __close handler holds back; else NEVER */
  int handler_depth;   /* frames below the handler that cleanup_note_call saw, or 0 */
  chain live_link, group_link, ready_link;
  waker waker;
  wait_entry entry;
  timer timer;
  wait_list joiners;
} task;

/* Pops a function and its `argument_count` arguments; pushes a task that starts at the scheduler's
 * next turn. The bindings must have been opened, for the metatable. May raise. */
task *task_spawn(lua_State *L, int argument_count);
/* Makes the task's present or next wait raise Cancelled, once. Waits inside a __close handler are
 * spared, for TASK_GRACE_S. */
void task_cancel(task *t);
/* Ends the present task, whatever pcall it is in. Its __close handlers run, and may wait for I/O.
 * Needs task_interrupt_hook. Use it as `return task_quit(L)`. */
int task_quit(lua_State *L);
/* Pushes the present task's fence, or nil: a userdata that holds the time from which the task may
 * not write. A task starts with the fence of the one that spawns it. */
const double *task_push_fence(lua_State *L);
/* Marks the outcome as seen, so that a failure is not reported again. */
void task_acknowledge(lua_State *L, task *t);

/* Groups (group.c). Of these, none raises. */

/* Moves a running task into the group. */
void group_add(task_group *g, task *t);
/* Moves every running task of `from`. */
void group_add_all(task_group *g, task_group *from);
/* Whether a task is running that the end of a script has to wait for. */
bool group_has_work(const task_group *g);
void group_cancel(task_group *g);
void group_interrupt(task_group *g);
/* Ends every task now. Their __close handlers cannot wait. */
void group_abort(lua_State *L, task_group *g);
/* Pushes a failed task that nobody joined, and acknowledges it. NULL when there is none. */
task *group_take_failure(lua_State *L, task_group *g);
/* Pushes one that is due a warning, and marks it as warned. It still counts as not joined. */
task *group_take_overdue_failure(lua_State *L, task_group *g);

/* Waiting */

typedef enum wait_kind {
  WAIT_IO,    /* the loop alone can end it */
  WAIT_TASKS, /* another task has to run */
} wait_kind;

/* Waits until `on` (optional) is woken or `deadline` comes; may end early. Where it can yield, it
 * does not return: `resume` runs later on the same stack, or with NULL the caller returns nothing.
 * So use it in a loop that is its own continuation:
 *
 *   static int finish(lua_State *L) {
 *     while (!poll(work))
 *       task_wait(L, WAIT_IO, &work->waiters, NEVER, finish);
 *
 * Raises Cancelled, or Failed for a wait that could never end. */
void task_wait(lua_State *L, wait_kind kind, wait_list *on, double deadline, lua_CFunction resume);
/* Raises Cancelled now, if the present task's next wait would. */
void task_check_cancelled(lua_State *L);
/* Whether other tasks would run during a wait made here. */
bool task_can_join(lua_State *L);

/* A pause can start in a coroutine of the script's, if what resumes it passes the pause on. Call
 * the first before resuming, and the second afterwards with the first's result. If that gives true,
 * yield with no values, and then resume the coroutine with none. */
lua_State *task_enter_coroutine(lua_State *L, lua_State *coroutine);
bool task_leave_coroutine(lua_State *L, lua_State *outer);

/* Scheduling. None of these raises. */

/* If an interrupt has come, passes it to every group. */
void scheduler_take_interrupt(context *c);
/* Does that, then resumes each task that is ready now. It stops early at the context's `pause_at`,
 * and when a group meets the memory limit, so that its owner can make room for the others. */
void scheduler_run_ready(lua_State *L, context *c);
bool scheduler_has_ready(const context *c);
/* Makes every task look again at what it waits for. */
void scheduler_wake_all(context *c);
/* Whether every task waits for another, so that none can go on. True with no tasks. */
bool scheduler_is_stuck(const context *c);
/* If the tasks are stuck, makes one's wait raise. */
void scheduler_break_deadlock(context *c);

/* A hook that lets interrupts and pauses reach code that computes and never waits. */
void task_interrupt_hook(lua_State *L, lua_Debug *event);

/* For group.c: resumes the task, under its group's quota. */
void scheduler_run_task(lua_State *L, task *t);
/* For the bindings' metatable. */
int task_finalize(lua_State *L);

/* One run of a kubeconfig's credential plugin. */
#pragma once

#include "kube/config/settings.h"
#include "net/process.h"

typedef struct exec_plugin {
  process *process; /* NULL unless it runs */
  buffer output;
  double started;
  bool interactive;
} exec_plugin;

/* What a source of credentials gave. */
typedef struct credential {
  buffer token, certificate, key;
  double expires; /* seconds since the epoch, or NEVER */
} credential;

bool exec_plugin_start(exec_plugin *plugin, const kube_settings *settings, loop *l, waker *w,
                       fault *f);
/* Once the result is not pending, the run is over. `result` starts empty. */
kube_progress exec_plugin_poll(exec_plugin *plugin, const kube_settings *settings,
                               credential *result, fault *f);
/* Kills a plugin that runs. */
void exec_plugin_stop(exec_plugin *plugin);

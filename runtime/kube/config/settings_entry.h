/* Reading a kubeconfig's cluster and user entries into settings. Private to settings*.c. */
#pragma once

#include "kube/config/kubeconfig.h"
#include "kube/config/settings.h"

bool settings_read_cluster(kube_settings *settings, const kubeconfig_entry *cluster,
                           const kube_options *options, fault *f);
bool settings_read_user(kube_user *user, const kubeconfig_entry *entry, fault *f);
/* Appends a text field, if it is there. */
bool settings_read_text(buffer *out, const json *fields, const char *key, fault *f);

/* Dry run, read-only and the host's policy. Every request passes through here. */
#pragma once

#include "kube/request/client.h"
#include "kube/request/request.h"

/* Refuses the request, or lets it through. Where it has to be a dry run, `target` and `body` are
 * changed to make it one. */
bool guard_request(const kube_client *client, kube_target *target, buffer *body, fault *f);

/* Whether the action, unless it is a dry run, may change anything. */
bool action_is_write(const kube_action *action);

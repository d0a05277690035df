/* The proxy that kubectl would use. */
#pragma once

#include "data/buffer.h"

/* Appends a proxy's URL in the form that libcurl needs. False for one that is malformed, or whose
 * scheme is not http, https or socks5. */
bool proxy_normalize(const char *configured, buffer *proxy_url);

/* Appends the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for `url`, or nothing for a
 * direct route. False when the chosen variable does not hold a proxy's URL. */
bool proxy_from_environment(const char *url, buffer *proxy_url);

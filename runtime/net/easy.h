/* A libcurl easy handle, and the options that make it send one request. */
#pragma once

#include "data/buffer.h"
#include "net/http_request.h"

#include <curl/curl.h>

#if LIBCURL_VERSION_NUM < 0x075100
#error "klua needs libcurl 7.81 or later"
#endif

/* Starts zeroed and must not move. A failure sticks: set options freely, then check `setup`. */
typedef struct easy {
  CURL *handle;
  struct curl_slist *headers, *connect_to;
  CURLcode setup;
  char error[CURL_ERROR_SIZE]; /* of the setup, or later of the transfer */
} easy;

/* `roots` is filled at first need, and must outlive the handle. */
void easy_prepare(easy *e, const http_request *request, buffer *roots);
void easy_free(easy *e);

#define EASY_SET(e, option, value)                                                                 \
  easy_check(e, #option, curl_easy_setopt((e)->handle, CURLOPT_##option, value))
void easy_check(easy *e, const char *option, CURLcode result);

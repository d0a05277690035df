/* Run by the build. klua hands certificates and keys to libcurl in memory, which not every TLS
 * library behind libcurl can take. */
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

enum { UNFIT = 3 };

int main(void) {
  const char *tls = curl_version_info(CURLVERSION_NOW)->ssl_version;
  if (tls && !strstr(tls, "GnuTLS") && !strstr(tls, "NSS/"))
    return 0;
  fprintf(stderr,
          "klua needs a libcurl built with OpenSSL, and this one has %s. On Debian and Ubuntu, "
          "install libcurl4-openssl-dev.\n",
          tls ? tls : "no TLS");
  return UNFIT;
}

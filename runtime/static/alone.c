/* Linked into the static command only. That runs on any system, whose shared objects were built
 * for another C library and would crash in it. So it loads none. */
#include <nss.h>
#include <stddef.h>

/* Otherwise /etc/nsswitch.conf could name modules. These two are part of the C library. */
__attribute__((constructor)) static void look_up_without_modules(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}

/* The linker's --wrap sends the calls of Lua and OpenSSL here, by these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__wrap_dlopen(const char *path, int flags);
const char *__wrap_dlerror(void);

void *__wrap_dlopen(const char *path, int flags) {
  (void)path, (void)flags;
  return NULL;
}

const char *__wrap_dlerror(void) {
  return "the static build of klua loads no C modules";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "net/roots.h"

#include "data/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum { FILE_MAX_SIZE = 64 << 20 };

bool roots_replace_system_folder(void) {
  return text_is_set(getenv("SSL_CERT_DIR"));
}

bool roots_are_chosen(void) {
  return text_is_set(getenv("SSL_CERT_FILE")) || roots_replace_system_folder();
}

/* A folder also holds keys and other files, and most certificates under several names. */
static void add_certificates(buffer *pem, const char *path) {
  struct stat info;
  if (!path || stat(path, &info) != 0 || !S_ISREG(info.st_mode))
    return;
  buffer file = {0};
  pem->failed |= buffer_add_file(&file, path, FILE_MAX_SIZE) == ENOMEM;
  const char *rest = buffer_text(&file), *begin;
  while ((begin = strstr(rest, BEGIN)) && (rest = strstr(begin, END))) {
    size_t size = (size_t)(rest - begin);
    if (!memmem(buffer_text(pem), pem->size, begin, size))
      buffer_format(pem, "%.*s" END "\n", (int)size, begin);
  }
  buffer_free(&file);
}

/* OpenSSL would find only the files that are named by a hash. */
static void add_folder(buffer *pem, const char *name, size_t name_size) {
  buffer path = {0};
  buffer_add(&path, name, name_size);
  DIR *folder = opendir(buffer_text(&path));
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    buffer_truncate(&path, name_size);
    buffer_format(&path, "/%s", entry->d_name);
    add_certificates(pem, path.data);
  }
  if (folder)
    closedir(folder);
  pem->failed |= path.failed;
  buffer_free(&path);
}

static const char *find_system_file(void) {
  static const char *const usual[] = {
      "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Alpine, Arch */
      "/etc/pki/tls/certs/ca-bundle.crt",   /* Fedora, Red Hat */
      "/etc/ssl/ca-bundle.pem",             /* SUSE */
      "/etc/ssl/cert.pem",
  };
  for (size_t i = 0; i < sizeof usual / sizeof *usual; i++)
    if (access(usual[i], R_OK) == 0)
      return usual[i];
  return NULL;
}

void roots_read(buffer *pem, const char *system_file) {
  if (!system_file)
    system_file = find_system_file();
  const char *file = getenv("SSL_CERT_FILE"), *folders = getenv("SSL_CERT_DIR");
  add_certificates(pem, text_is_set(file) ? file : system_file);
  while (folders && *(folders += strspn(folders, ":"))) {
    size_t size = strcspn(folders, ":");
    add_folder(pem, folders, size);
    folders += size;
  }
}

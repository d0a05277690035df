/* The certificates that are trusted where no CA is given. As in Go, SSL_CERT_FILE replaces the
 * system's file, and the folders of SSL_CERT_DIR replace the system's folder. */
#pragma once

#include "data/buffer.h"

/* Whether either variable is set. */
bool roots_are_chosen(void);
bool roots_replace_system_folder(void);
/* Without libcurl's `system_file`, it is the first that exists of those that Linux systems have.
 * Appends the certificates of the file and of the chosen folders. What cannot be read is skipped.
 */
void roots_read(buffer *pem, const char *system_file);

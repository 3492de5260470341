/* Where this installation's parts are. */
#ifndef INSTALL_H
#define INSTALL_H

/*
 * Returns where a directory that configure chose really is: under the same root as this program,
 * if the installation was staged with DESTDIR. The caller frees it.
 */
char *installed_path(const char *configured);

#endif

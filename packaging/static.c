/* Only in the static program. */
#include <nss.h>

/* Any other name service is a library of the host's, and made for another glibc. */
__attribute__((constructor)) static void look_for_users_only_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}

/* libmicrohttpd calls these two even when it serves no TLS. */
int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void)
{
}

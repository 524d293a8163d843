/*
 * Read leases. Whoever opens a leased file for writing waits until the lease is given up, or for
 * the sysctl fs.lease-break-time; with O_NONBLOCK the open fails instead.
 */
#pragma once

#include <stdbool.h>

/*
 * Opens the file of `fd` again, with a lease that lasts until the last copy of the result is
 * closed. Gives -1 if the file is open for writing, is another's and CAP_LEASE is lacking, or lies
 * on a file system that has no leases.
 */
int lease_take(int fd);

/* Whether anyone has tried to open the file for writing. */
bool lease_is_broken(int lease);

/* Whether one who has is still waiting. */
bool lease_has_waiter(int lease);

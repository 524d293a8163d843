/*
 * Gives a CPU that began with a small ring its full one, as soon as it sends in earnest.
 *
 * The kernel allocates all of a ring at once, and most runs of a user probe use little of it. A
 * ring cannot be resized, so a second one is put in `ring_table`, which programs prefer to the
 * first (bpf/record.h). The reader goes on reading both.
 *
 * The reader cannot do this itself, since it is when a slow terminal holds it up that the room is
 * needed. Each ring has a thread of its own, because an update of the table waits for a grace
 * period after it has taken effect, and the next CPU may not have that long.
 */
#include "tracer/ring_growth.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/parallel.h"
#include "loader/maps.h"

struct grower {
	struct rings *rings;
	pthread_t thread;
	uint32_t seat;
	struct ring ring;
	bool has_thread;
	bool is_ready; /* `ring` is made, and not yet in the list */
};

struct growth {
	int stop, epoll;
	uint32_t count;
	struct grower growers[NAMED_RINGS];
};

static struct sonde_error *ring_grow(void *context)
{
	struct grower *grower = context;
	const struct rings *rings = grower->rings;
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	TRY(ring_create(rings, &grower->ring, rings->size));
	if (epoll_ctl(rings->growth->epoll, EPOLL_CTL_ADD, grower->ring.fd, &event))
		return error_kernel(errno, "cannot prepare to wait for events");

	int fd = grower->ring.fd;

	__atomic_store_n(&grower->is_ready, true, __ATOMIC_SEQ_CST);
	return map_table_put(rings->table, grower->seat, fd);
}

/* If memory is short the CPU keeps its small ring, and what does not fit is counted as lost. */
static void *grower_run(void *argument)
{
	struct grower *grower = argument;
	struct pollfd waits[] = { { grower->rings->growth->stop, .events = POLLIN },
				  { grower->rings->list[grower->seat].fd, .events = POLLIN } };

	if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) > 0 && !waits[0].revents)
		error_free(memory_guard(ring_grow, grower));
	return NULL;
}

/* A ring that can have no thread grows at once. */
static struct sonde_error *grower_start(struct grower *grower)
{
	grower->has_thread = !thread_start(&grower->thread, grower_run, grower);
	return grower->has_thread ? NULL : ring_grow(grower);
}

struct sonde_error *growth_start(struct rings *rings, int epoll)
{
	struct growth *growth = rings->growth = memory_new(struct growth);

	growth->epoll = epoll;
	growth->stop = eventfd(0, EFD_CLOEXEC);
	if (growth->stop < 0)
		return error_kernel(errno, "cannot prepare to wait for events");
	TRY(map_table_new("ring_table", rings->list->fd, rings->count, &rings->table));
	for (uint32_t seat = 0; seat < rings->count; seat++) {
		growth->growers[growth->count++] =
			(struct grower){ rings, .seat = seat, .ring.fd = -1 };
		TRY(grower_start(&growth->growers[seat]));
	}
	return NULL;
}

void growth_adopt(struct rings *rings)
{
	for (uint32_t i = 0; rings->growth && i < rings->growth->count; i++) {
		struct grower *grower = &rings->growth->growers[i];

		if (!__atomic_load_n(&grower->is_ready, __ATOMIC_SEQ_CST))
			continue;
		rings->list[rings->count++] = grower->ring;
		grower->ring = (struct ring){ .fd = -1 };
		grower->is_ready = false;
	}
}

void growth_stop(struct rings *rings)
{
	struct growth *growth = rings->growth;

	if (!growth)
		return;
	eventfd_write(growth->stop, 1);
	for (uint32_t i = 0; i < growth->count; i++) {
		if (growth->growers[i].has_thread)
			pthread_join(growth->growers[i].thread, NULL);
		ring_free(rings, &growth->growers[i].ring);
	}
	fd_close(&growth->stop);
	fd_close(&rings->table);
	free(TAKE(rings->growth));
}

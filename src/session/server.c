/* A background process: one loop that traces, and answers commands without ever waiting for one. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "session/control.h"

/* When one more comes, the client that has been there longest has to go. */
#define CLIENTS_MAX 64
#define WARNINGS_MAX 100
#define READ_SIZE ((size_t)16 * 1024)

struct client {
	int fd;
	struct buffer request, reply;
	size_t sent;
};

struct server {
	struct registry *registry;
	struct claim claim;
	const struct service *service;
	void *served;	    /* NULL once it has ended */
	bool was_announced; /* its creator was told that it exists */
	int signals;
	struct client clients[CLIENTS_MAX];
	size_t client_count;

	/* What was noted since the last reply goes out with the next. */
	struct warnings warnings;
	VECTOR(char *) noted;
	size_t unnoted;
};

static void warning_keep(void *context, const char *message)
{
	struct server *server = context;

	if (server->noted.count < WARNINGS_MAX)
		vector_push(&server->noted, memory_strdup(message));
	else
		server->unnoted++;
}

static void warnings_forget(struct server *server)
{
	vector_for_each(text, &server->noted)
		free(*text);
	vector_free(&server->noted);
	server->unnoted = 0;
}

static void reply_make(struct server *server, const char *text, struct sonde_error *error,
		       struct buffer *out)
{
	if (server->unnoted)
		vector_push(&server->noted,
			    memory_printf("and %zu more warnings", server->unnoted));
	reply_format(&(struct reply){ text, (const char *const *)server->noted.items,
				      server->noted.count, error },
		     out);
	warnings_forget(server);
}

/* The recording is whole and the name is free before anybody hears that the session has ended. */
static void service_end(struct server *server)
{
	if (server->served)
		server->service->ops->free(TAKE(server->served));
	registry_release(server->registry, &server->claim);
}

static void client_answer(struct server *server, struct client *client)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer text = {};
	struct request request;
	AUTO_ERROR struct sonde_error *error =
		request_parse(&arena, client->request.bytes, client->request.size, &request);

	if (!error) {
		error = server->service->ops->handle(server->served, &request, &text);
		if (request.verb == VERB_DESTROY)
			service_end(server);
	}
	reply_make(server, buffer_string(&text), error, &client->reply);
}

static bool is_transient(ssize_t result)
{
	return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* These two return whether the client has more to come. */
static bool client_write(struct client *client)
{
	ssize_t sent = send(client->fd, client->reply.bytes + client->sent,
			    client->reply.size - client->sent, MSG_NOSIGNAL | MSG_DONTWAIT);

	client->sent += MAX(sent, 0);
	return is_transient(sent) || (sent > 0 && client->sent < client->reply.size);
}

static bool client_read(struct server *server, struct client *client)
{
	char *room = buffer_reserve(&client->request, READ_SIZE);
	ssize_t got = recv(client->fd, room, READ_SIZE, MSG_DONTWAIT);

	if (got <= 0)
		return is_transient(got);
	client->request.size += got;
	if (!memchr(room, '\n', got) && client->request.size <= REQUEST_SIZE_MAX)
		return true;
	client_answer(server, client);
	return client_write(client);
}

static void client_drop(struct server *server, size_t index)
{
	struct client *client = &server->clients[index];

	close(client->fd);
	buffer_free(&client->request);
	buffer_free(&client->reply);
	memmove(client, client + 1, (--server->client_count - index) * sizeof(*client));
}

/* The socket's folder keeps others out already; this holds even if its mode is changed. */
static void client_accept(struct server *server)
{
	AUTO_CLOSE int fd = accept4(server->claim.listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    peer.uid != geteuid())
		return;
	if (server->client_count == CLIENTS_MAX)
		client_drop(server, 0);
	server->clients[server->client_count++] = (struct client){ .fd = fd_take(&fd) };
}

static struct sonde_error *server_turn(struct server *server)
{
	struct pollfd fds[2 + CLIENTS_MAX + SERVICE_FDS_MAX] = {
		{ .fd = server->signals, .events = POLLIN },
		{ .fd = server->claim.listener, .events = POLLIN },
	};
	const struct pollfd *signals = &fds[0], *listener = &fds[1];
	struct pollfd *clients = &fds[2];
	size_t count = server->client_count;

	for (size_t i = 0; i < count; i++)
		clients[i] = (struct pollfd){ server->clients[i].fd,
					      server->clients[i].reply.size ? POLLOUT : POLLIN, 0 };
	if (poll(fds, 2 + count + server->service->ops->fds(server->served, clients + count), -1) <
	    0)
		return errno == EINTR ? NULL : error_errno(errno, "cannot wait for events");

	TRY(server->service->ops->poll(server->served));
	while (server->served && count--) {
		struct client *client = &server->clients[count];

		if (clients[count].revents &&
		    !(client->reply.size ? client_write(client) : client_read(server, client)))
			client_drop(server, count);
	}
	if (server->served && listener->revents)
		client_accept(server);
	if (server->served && signals->revents)
		service_end(server);
	return NULL;
}

static struct sonde_error *server_open(struct server *server)
{
	const struct service *service = server->service;
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	server->signals = signalfd(-1, &endings, SFD_CLOEXEC);
	if (server->signals < 0)
		return error_errno(errno, "cannot watch for signals");

	TRY(registry_claim(server->registry, service->name, service->output ?: "", &server->claim));
	return service->ops->open(service->options, &server->warnings, &server->served);
}

/* After a failure the claim stays behind, so that the next command tells of the death. */
static void server_close(struct server *server)
{
	if (server->served)
		server->service->ops->free(server->served);
	while (server->client_count)
		client_drop(server, 0);
	warnings_forget(server);
	fd_close(&server->signals);
}

static struct sonde_error *server_run(void *context)
{
	struct server *server = context;
	struct client *creator = &server->clients[0];

	TRY(server_open(server));
	reply_make(server, "", NULL, &creator->reply);
	server->was_announced = true;
	if (!client_write(creator))
		client_drop(server, 0);
	while (server->served)
		TRY(server_turn(server));
	return NULL;
}

/* Whoever waits for an answer hears why there will be none. */
static void server_fail(struct server *server, struct sonde_error *error)
{
	if (!server->was_announced)
		service_end(server);
	claim_abandon(&server->claim, error);
	for (size_t i = 0; i < server->client_count; i++) {
		struct client *client = &server->clients[i];

		if (!client->reply.size)
			reply_make(server, "", error, &client->reply);
		client_write(client);
	}
}

struct sonde_error *control_serve(struct registry *registry, const struct service *service,
				  int creator)
{
	CLEANUP(server_close)
	struct server server = { registry,	    .service = service,
				 .signals = -1,	    .clients = { { .fd = creator } },
				 .client_count = 1, .warnings = { warning_keep, &server } };
	struct sonde_error *error;

	error = memory_guard(server_run, &server);
	if (server.was_announced)
		error = error_prefix(error, "%s '%s' has ended", registry->noun, service->name);
	if (error)
		server_fail(&server, error);
	return error;
}

#include "daemon/root/config/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "proto/support/failure.h"

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

static struct addrinfo *parse(const char *text, GError **error)
{
	struct addrinfo wishes = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				   .ai_family = *text == '[' ? AF_INET6 : AF_INET,
				   .ai_socktype = SOCK_STREAM };
	g_autofree char *host = g_strdup(text + (*text == '['));
	const char *separator = *text == '[' ? "]:" : ":";
	char *end = strstr(host, separator);
	const char *port = end ? end + strlen(separator) : "";
	struct addrinfo *address;

	if (end)
		*end = '\0';
	if (g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL) &&
	    !getaddrinfo(g_str_equal(host, "localhost") ? "127.0.0.1" : host, port, &wishes,
			 &address))
		return address;
	failure_set(error,
		    "'%s' is not ADDRESS:PORT, such as 127.0.0.1:9458, 0.0.0.0:9458 or [::]:9458",
		    text);
	return NULL;
}

bool endpoint_check(const char *text, GError **error)
{
	g_autoptr(addrinfo) address = parse(text, error);

	return address != NULL;
}

int endpoint_open(const char *text, GError **error)
{
	g_autoptr(addrinfo) address = parse(text, error);

	if (!address)
		return -1;

	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, SOMAXCONN)) {
		failure_set(error, "cannot serve metrics on %s: %s%s", text, g_strerror(errno),
			    errno == EAFNOSUPPORT && g_getenv("INVOCATION_ID")
				    ? "; under systemd, use acud-metrics.socket instead"
				    : "");
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	return fd;
}

char *endpoint_describe(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	if (!getsockname(fd, (struct sockaddr *)&address, &size))
		getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port,
			    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

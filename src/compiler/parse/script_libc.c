/*
 * What the C library's headers declare and the kernel's BTF cannot stand in for: structs that it
 * lacks, and those of which it has another under the same name.
 */
#include "compiler/parse/script_scanner.h"

static const struct {
	const char *headers; /* those that declare it, between spaces */
	const char *text;
} declarations[] = {
	{ " sys/socket.h netinet/in.h arpa/inet.h netdb.h ",
	  "struct msghdr { void *msg_name; unsigned msg_namelen; struct iovec *msg_iov;"
	  " size_t msg_iovlen; void *msg_control; size_t msg_controllen; int msg_flags; };"
	  "struct mmsghdr { struct msghdr msg_hdr; unsigned msg_len; };" },
	{ " netdb.h ",
	  "struct addrinfo { int ai_flags, ai_family, ai_socktype, ai_protocol; unsigned ai_addrlen;"
	  " struct sockaddr *ai_addr; char *ai_canonname; struct addrinfo *ai_next; };"
	  "struct hostent { char *h_name; char **h_aliases; int h_addrtype, h_length;"
	  " char **h_addr_list; };" },
	{ " signal.h ",
	  "typedef struct { unsigned long long __val[16]; } sigset_t;"
	  "struct sigaction { union { void *sa_handler; void *sa_sigaction; }; sigset_t sa_mask;"
	  " int sa_flags; void *sa_restorer; };" },
	{ " time.h ", "struct tm { int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday,"
		      " tm_yday, tm_isdst; long tm_gmtoff; char *tm_zone; };" },
	{ " termios.h ",
	  "struct termios { unsigned c_iflag, c_oflag, c_cflag, c_lflag; unsigned char c_line;"
	  " unsigned char c_cc[32]; unsigned c_ispeed, c_ospeed; };" },
	{ " dirent.h ", "struct dirent { unsigned long d_ino; long d_off; unsigned short d_reclen;"
			" unsigned char d_type; char d_name[256]; };" },
	{ " pwd.h ", "struct passwd { char *pw_name; char *pw_passwd; unsigned pw_uid, pw_gid;"
		     " char *pw_gecos; char *pw_dir; char *pw_shell; };" },
};

const char *libc_header_text(struct scanner *scanner, const char *name)
{
	const char *word = arena_printf(scanner->arena, " %s ", name), *text = "";

	for (size_t i = 0; i < ARRAY_SIZE(declarations); i++) {
		if (scanner->libc_declared & BIT(i) || !strstr(declarations[i].headers, word))
			continue;
		scanner->libc_declared |= BIT(i);
		text = arena_printf(scanner->arena, "%s%s\n", text, declarations[i].text);
	}
	return text;
}

/*
 * Which process made which tracefs object.
 *
 * Unlike BPF links, dynamic events and trace instances outlive their maker. So each maker lists
 * them in a file of its own under LEDGER_DIRECTORY, and holds a lock on it: a file that nobody
 * holds names what a dead process left behind.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define LEDGER_DIRECTORY "/run/sonde/ledger"

enum ledger_kind {
	LEDGER_EVENT,	 /* a probe or a synthetic event, named GROUP/EVENT */
	LEDGER_INSTANCE, /* named as in tracefs's instances/ */
};

struct ledger_entry {
	enum ledger_kind kind;
	char *name;
	uint64_t inode; /* tells the object from a later one of its name; 0 while it is made */
};

/* A zeroed ledger is empty. It has a file only while it has entries. */
struct ledger {
	VECTOR(struct ledger_entry) entries;
	char *path;
	int fd;
};

/*
 * A claim comes before the object is made, so that no moment of death hides it. It fails if the
 * object exists. ledger_settle() follows, whether or not the kernel made the object.
 */
struct sonde_error *ledger_claim(struct ledger *ledger, enum ledger_kind kind, const char *name);
void ledger_settle(struct ledger *ledger, enum ledger_kind kind, const char *name, bool made);

/* Whether the object exists and is the very one that was claimed. */
bool ledger_owns(const struct ledger *ledger, enum ledger_kind kind, const char *name);

/* Takes over an object that exists, or lets one outlive this process. */
struct sonde_error *ledger_adopt(struct ledger *ledger, enum ledger_kind kind, const char *name);
void ledger_release(struct ledger *ledger, enum ledger_kind kind, const char *name);

/* Removes an object from tracefs, whoever made it. An event is first disabled everywhere. */
struct sonde_error *ledger_remove(struct ledger *ledger, enum ledger_kind kind, const char *name);

/*
 * Removes the ledger's own objects of a kind, the newest first, since it may build on an older one.
 * Goes on after a failure, and returns the first.
 */
struct sonde_error *ledger_remove_all(struct ledger *ledger, enum ledger_kind kind);

/* Empties the ledger and leaves its objects and its file as they are, as a forked child must. */
void ledger_abandon(struct ledger *ledger);

/*
 * Finds the objects of dead owners and, if `remove` is set, removes them. Says one line for each,
 * and counts them in `count`. Goes on after a failure, and returns the first.
 */
struct sonde_error *ledger_sweep(bool remove, const struct warnings *warnings, size_t *count);

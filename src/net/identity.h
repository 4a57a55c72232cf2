/*
 * identity.h
 *	  The key of what a process keeps for a server: its connections, and results from it.
 */
#ifndef KAFKA_SINK_IDENTITY_H
#define KAFKA_SINK_IDENTITY_H

#include "common/sha2.h"
#include "nodes/pg_list.h"

typedef struct Identity
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
} Identity;

/* Of the current user, a name, and a list of DefElems. */
extern Identity identity_of(const char *name, List *options);

static inline bool
identity_equal(const Identity *a, const Identity *b)
{
	return memcmp(a->digest, b->digest, sizeof(a->digest)) == 0;
}

#endif

/*
 * client.c
 *	  Creating the librdkafka handle, and what its callbacks report.
 */
#include "postgres.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "port/atomics.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "kafka/client.h"
#include "kafka/fetch_size.h"
#include "kafka/library_log.h"
#include "kafka/msk_login.h"
#include "kafka/properties.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

/* Each broker takes a socket and a pipe that fd.c does not know about. */
#define RESERVED_DESCRIPTORS 64

#define MAX_THROTTLE_MS (10 * 60 * 1000)
#define MAX_LEAKED_CONFIGURATIONS 1000
#define THROTTLE_MEMORY_S 15

#define FIRST_VERSION_WITH_SCRAM_FIX 0x020601ff
#define UNKNOWN_TOPIC_ID "AAAAAAAAAAAAAAAAAAAAAA"

/* These carry the guarantees. */
static const Setting fixed[] = {
	{"enable.auto.commit", "false"},	   {"enable.auto.offset.store", "false"},
	{"enable.partition.eof", "true"},	   {"auto.offset.reset", "error"},
	{"isolation.level", "read_committed"}, {"check.crcs", "true"},
	{"allow.auto.create.topics", "false"}, {"log.connection.close", "false"},
};

static int exit_code = 1;

static void
remember_exit_code(int code, Datum arg)
{
	exit_code = code;
}

/* exit() would go on to OpenSSL's clean-up while librdkafka's threads still use it. */
static void
exit_at_once(void)
{
	(void) fflush(NULL);
	_exit(exit_code);
}

static bool
tells_of_new_leader(const char *facility, const char *text)
{
	return strcmp(facility, "TOPICUPD") == 0 && strstr(text, "leader updated");
}

/*
 * librdkafka goes on at the same offset in a topic that was recreated, and before 2.1 also in a new
 * leader's log, and only its debug log tells.  It does so before any record of the new log is
 * queued.  This runs on the library's threads.
 */
static void
watch_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
	Client *client = rd_kafka_opaque(handle);

	library_log_add(facility, text);
	fetch_size_watch_log(handle, facility, text);
	if (strcmp(facility, "ZSTD") == 0)
		pg_atomic_write_u32(&client->batch_was_too_large, strstr(text, "would exceed") != NULL);
	if ((strcmp(facility, "BROKERUA") == 0 && strstr(text, "Unknown topic")) ||
		(strstr(text, " changed id from ") && !strstr(text, " from " UNKNOWN_TOPIC_ID)) ||
		(pg_atomic_read_u32(&client->watches_leaders) && tells_of_new_leader(facility, text)))
		pg_atomic_exchange_u32(&client->topic_may_have_changed, true);
}

static uint32
monotonic_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint32) now.tv_sec;
}

int
client_throttle_ms(Client *client)
{
	return monotonic_seconds() < pg_atomic_read_u32(&client->throttle_ends)
			   ? (int) pg_atomic_read_u32(&client->throttle_ms)
			   : 0;
}

static void
on_throttle(rd_kafka_t *handle, const char *broker, int32_t id, int milliseconds, void *opaque)
{
	Client *client = opaque;
	int longest = client_throttle_ms(client);

	if (milliseconds <= 0)
		return;
	longest = Max(longest, Min(milliseconds, MAX_THROTTLE_MS));
	pg_atomic_write_u32(&client->throttle_ms, longest);
	pg_atomic_write_u32(&client->throttle_ends,
						monotonic_seconds() + longest / 1000 + THROTTLE_MEMORY_S);
}

static void
on_error(rd_kafka_t *handle, int error, const char *reason, void *opaque)
{
	Client *client = opaque;

	/*
	 * librdkafka hangs up when a quota makes a request late, and a broker when a token expires.  A
	 * survey will tell an outage.
	 */
	if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN &&
		(client_throttle_ms(client) > 0 || msk_login_expects_hang_up()))
		pg_atomic_exchange_u32(&client->topic_may_have_changed, true);
	else if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
			 error == RD_KAFKA_RESP_ERR__AUTHENTICATION)
		client->is_down = true;
	if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || client->reason[0] == '\0')
		strlcpy(client->reason, reason, sizeof(client->reason));
}

static void
create_handle(Client *client, List *options, const char *group)
{
	static int failures = 0;
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	char reason[REASON_LENGTH];

	PG_TRY();
	{
		properties_apply(conf, options);
		properties_set(conf, fixed, lengthof(fixed));
		properties_set(conf, &(Setting){"group.id", group}, 1);
		library_log_set_up(conf, options);
		msk_login_set_up(conf, options);
		fetch_size_set_up(conf);
		client->max_record_bytes = properties_number(conf, "receive.message.max.bytes");
		client->stalls_when_full = rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "5", reason,
													 sizeof(reason)) != RD_KAFKA_CONF_OK;
		rd_kafka_conf_set_log_cb(conf, watch_log);
		rd_kafka_conf_set_error_cb(conf, on_error);
		rd_kafka_conf_set_throttle_cb(conf, on_throttle);
		rd_kafka_conf_set_opaque(conf, client);
	}
	PG_CATCH();
	{
		rd_kafka_conf_destroy(conf);
		PG_RE_THROW();
	}
	PG_END_TRY();

	/*
	 * When this fails, it has freed the configuration's interceptors, and destroying the rest would
	 * free them again.  So that is leaked, and now and then a new process takes over.
	 */
	client->handle = rd_kafka_new(RD_KAFKA_CONSUMER, conf, reason, sizeof(reason));
	library_log_flush();
	if (client->handle == NULL)
		ereport(++failures < MAX_LEAKED_CONFIGURATIONS ? ERROR : FATAL,
				errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("could not create a Kafka client: %s", library_text(reason)),
				errhint("Check the options of the server and of the user mapping."));
}

/*
 * Fetch buffers and batches are large and short-lived.  By default glibc gives such memory back to
 * the kernel at once, and faulting it in again is a good part of a worker's time.  It also
 * reserves 64 MB of address space for each thread, up to eight times for each core.
 */
static void
tune_malloc(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 16 * 1024 * 1024);
	mallopt(M_TRIM_THRESHOLD, 64 * 1024 * 1024);
	mallopt(M_ARENA_MAX, 3);
#endif
}

static char *
option_or_empty(List *options, const char *name)
{
	const char *value = properties_get(options, name);

	return MemoryContextStrdup(TopMemoryContext, value ? value : "");
}

Client *
client_create(List *options, const char *group)
{
	static Client client;

	Assert(client.handle == NULL);
	tune_malloc();
	pg_atomic_init_u32(&client.topic_may_have_changed, false);
	pg_atomic_init_u32(&client.watches_leaders, false);
	pg_atomic_init_u32(&client.throttle_ms, 0);
	pg_atomic_init_u32(&client.throttle_ends, 0);
	pg_atomic_init_u32(&client.batch_was_too_large, false);
	create_handle(&client, options, group);
	on_proc_exit(remember_exit_code, (Datum) 0);
	if (atexit(exit_at_once) != 0 || pipe(client.wake_pipe) != 0 ||
		fcntl(client.wake_pipe[0], F_SETFL, O_NONBLOCK) != 0 ||
		fcntl(client.wake_pipe[1], F_SETFL, O_NONBLOCK) != 0)
		ereport(FATAL, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not set up a Kafka client: %m"));
	for (int i = 0; i < RESERVED_DESCRIPTORS && AcquireExternalFD(); i++)
		;

	client.username = option_or_empty(options, "sasl_username");
	client.password = option_or_empty(options, "sasl_password");
	client.uses_scram = strstr(option_or_empty(options, "sasl_mechanism"), "SCRAM") ||
						strstr(option_or_empty(options, "sasl_mechanisms"), "SCRAM");
	rd_kafka_poll_set_consumer(client.handle);
	client.queue = rd_kafka_queue_get_consumer(client.handle);
	rd_kafka_queue_io_event_enable(client.queue, client.wake_pipe[1], "", 1);
	return &client;
}

static const char *
hint_for(const Client *client, const char *reason)
{
	if (strstr(reason, "SASL") == NULL)
		return NULL;
	if (client->uses_scram && rd_kafka_version() < FIRST_VERSION_WITH_SCRAM_FIX)
		return psprintf("With Kafka 4, SCRAM needs librdkafka 2.6.1 or later, and this is %s.",
						rd_kafka_version_str());
	if (strstr(reason, "OAUTHBEARER token") && strstr(reason, "certificate"))
		return "The token endpoint's authority goes in the server's option https_ca_pem or https_ca_location.";
	return msk_login_hint();
}

char *
client_last_problem(const Client *client)
{
	char *reason;
	const char *hint;

	/* Whatever the brokers say then is only its effect. */
	if (msk_login_problem())
		return psprintf(
			"%s\nHINT: The environment of the PostgreSQL server says where they come from.",
			library_text(msk_login_problem()));
	if (client->reason[0] == '\0')
		return NULL;
	reason = library_text(client->reason);
	hint = hint_for(client, reason);
	return hint ? psprintf("%s\nHINT: %s", reason, hint) : reason;
}

/*
 * Before 2.2, a broker's thread that finds the queue full sleeps for up to a second, however soon
 * there is room.  Setting the credentials, to what they already are, is the one call that wakes
 * those threads without waiting for them or touching the fetch position.
 */
void
client_resume_fetching(const Client *client)
{
	if (client->stalls_when_full)
		rd_kafka_error_destroy(
			rd_kafka_sasl_set_credentials(client->handle, client->username, client->password));
}

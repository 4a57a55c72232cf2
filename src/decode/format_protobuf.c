/*
 * format_protobuf.c
 *	  The format "protobuf": where its schema comes from, and which message of it is meant.
 */
#include "postgres.h"

#include "decode/registry.h"

#ifdef HAVE_PROTOBUF

#include "utils/memutils.h"

#include "decode/protobuf_schema.h"
#include "net/http.h"

#define HTTP_OK 200

typedef struct ProtobufState
{
	Registry *registry;
	const char *message;
	const ProtobufType *type; /* NULL with a registry, and until a URL has been fetched */
	const HttpServer *server;
	const char *path;
} ProtobufState;

/* A registry gives .proto text, or else the base64 of a descriptor, which some clients register. */
const void *
format_protobuf_compile(List *texts)
{
	ProtobufSchema *schema = palloc0(sizeof(ProtobufSchema));
	ListCell *cell;

	foreach(cell, texts)
	{
		Bytes text = *(const Bytes *) lfirst(cell);

		if (memchr(text.data, ';', text.len) || memchr(text.data, ' ', text.len))
			protobuf_add_source(schema, text);
		else
			protobuf_add_descriptor(schema,
									protobuf_bytes_from_text(document_string(text.data, text.len)));
	}
	protobuf_link(schema);
	return schema;
}

/*
 * Confluent's clients disagree on whether map entries count, where a map is declared before a
 * nested message.  An index that would mean an entry is therefore taken to be one that leaves them
 * out.
 */
static const ProtobufType *
nth_message(Cursor *cursor, List *messages, uint64 index)
{
	ListCell *cell;

	if (index < list_length(messages) &&
		!((const ProtobufType *) list_nth(messages, (int) index))->is_map_entry)
		return list_nth(messages, (int) index);
	foreach(cell, messages)
	{
		const ProtobufType *type = lfirst(cell);

		if (!type->is_map_entry && index-- == 0)
			return type;
	}
	cursor_fail(cursor, "the header names a message that the schema does not have");
}

/* The payload starts with a path of indexes to its message.  An empty path means the first. */
Doc
format_protobuf_read(const void *compiled, Bytes payload, NulPolicy nul)
{
	const ProtobufSchema *schema = compiled;
	Cursor cursor = cursor_open(payload, "Protobuf");
	uint64 count = zigzag_decode(cursor_varint(&cursor));
	const ProtobufType *type =
		nth_message(&cursor, schema->messages, count ? zigzag_decode(cursor_varint(&cursor)) : 0);

	for (; count > 1; count--)
		type = nth_message(&cursor, type->messages, zigzag_decode(cursor_varint(&cursor)));
	return protobuf_decode(type, cursor_rest(&cursor), nul);
}

static ProtobufSchema *
load_source(Doc text)
{
	ProtobufSchema *schema = palloc0(sizeof(ProtobufSchema));

	protobuf_add_source(schema, (Bytes){text.text, text.len});
	protobuf_link(schema);
	return schema;
}

static void
open_url(ProtobufState *state, Config config)
{
	state->server = http_server_open(config_required_string(config, "server"));
	state->path = config_required_string(config, "descriptor_url");
	for (const char *at = state->path; *at; at++)
	{
		if (state->path[0] != '/' || (uint8) *at <= ' ' || (uint8) *at > '~')
			config_reject(config, "descriptor_url",
						  "must be an escaped path that starts with \"/\"",
						  "The host belongs in the option \"url\" of the server.");
	}
}

static void
open_protobuf(Decoder *decoder, Config options)
{
	Config config = config_child(
		options, "protobuf",
		NAMES("message", "key_message", "schema", "descriptor_set", "descriptor_url", "server"));
	const char *key = decoder->is_key ? "key_message" : "message";
	ProtobufState *state = decoder->state = palloc0(sizeof(ProtobufState));
	Doc source = config_get(config, "schema", DOC_STRING);
	Doc set = config_get(config, "descriptor_set", DOC_STRING);
	bool has_url = config_has(config, "descriptor_url");

	state->message = config_string(config, key, NULL);
	if (state->message == NULL)
	{
		decoder->reads_registry_header = true;
		if ((state->registry = registry_open(options)) == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s \"protobuf\" needs a registry, or the name of a message",
						   decoder_column(decoder)),
					errhint("Set the option \"registry\", or \"protobuf\": {\"%s\": ..., "
							"\"descriptor_set\": ...}.",
							key));
	}
	else if ((source.kind == DOC_STRING) + (set.kind == DOC_STRING) + has_url != 1)
		config_reject(config, key,
					  "needs exactly one of \"schema\", \"descriptor_set\" and \"descriptor_url\"",
					  "With a registry, leave it out.");
	else if (has_url)
		open_url(state, config);
	else
		state->type = protobuf_find_message(
			source.kind == DOC_STRING ? load_source(source) : protobuf_load_descriptor_text(set),
			state->message);
}

/* Whatever is wrong with what the URL gives, it is not the fault of the message at hand. */
static void
blame_server(void *arg)
{
	if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_DATA_EXCEPTION)
		errcode(ERRCODE_PROTOCOL_VIOLATION);
}

static void
fetch_type(const Decoder *decoder, ProtobufState *state)
{
	ErrorContextCallback callback = {error_context_stack, blame_server};
	int status;
	Bytes set = http_get(state->server, state->path, &status);
	MemoryContext context;
	MemoryContext caller;

	if (status != HTTP_OK)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("server \"%s\" answered the request for a descriptor set with status %d",
					   state->server->name, status),
				errhint("Check \"descriptor_url\" in the option \"protobuf\"."));
	context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink schema", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	error_context_stack = &callback;
	state->type = protobuf_find_message(protobuf_load_descriptor_set(set), state->message);
	error_context_stack = callback.previous;
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, decoder->context);
}

static Doc
decode_protobuf(Decoder *decoder, Bytes bytes)
{
	ProtobufState *state = decoder->state;

	if (state->registry)
	{
		const void *schema = registry_require(state->registry, decoder, bytes, SCHEMA_PROTOBUF);

		return format_protobuf_read(schema, registry_payload(bytes), decoder->nul);
	}
	if (state->type == NULL)
		fetch_type(decoder, state);
	return protobuf_decode(state->type, bytes, decoder->nul);
}

const Format format_protobuf = {"protobuf", open_protobuf, decode_protobuf};

#else

static void __attribute__((noreturn)) report_left_out(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("this build of pg_kafka_sink does not support Protobuf"),
			errhint("Build it without with_protobuf=no."));
	pg_unreachable();
}

const void *
format_protobuf_compile(List *texts)
{
	report_left_out();
}

Doc
format_protobuf_read(const void *compiled, Bytes payload, NulPolicy nul)
{
	report_left_out();
}

static void
open_protobuf(Decoder *decoder, Config options)
{
	report_left_out();
}

const Format format_protobuf = {"protobuf", open_protobuf, NULL};

#endif

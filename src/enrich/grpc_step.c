/*
 * grpc_step.c
 *	  The step grpc: a unary call is a POST over HTTP/2, with one framed message each way.
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "enrich/web_step.h"

#define GRPC_KEYS                                                                                  \
	NAMES(ENRICHMENT_KEYS, "method", "request", "headers", "descriptor_set", "descriptor_url",     \
		  "descriptor_server")

#ifdef HAVE_PROTOBUF

#include "decode/protobuf.h"

/* A flag for compression, and the length. */
#define FRAME_HEADER_BYTES 5

typedef struct GrpcStep
{
	WebStep web;
	const char *method_name;
	ProtobufMethod method; /* the path is NULL until the descriptors have been fetched */
	JsonTemplate *request;

	HttpServer *descriptor_server;
	const char *descriptor_path;
	MemoryContext descriptor_context;
} GrpcStep;

static ProtobufMethod
find_unary_method(const ProtobufSchema *schema, const char *name)
{
	ProtobufMethod method = protobuf_find_method(schema, name);

	if (method.is_streaming)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("method \"%s\" streams, and only unary calls are supported", name));
	return method;
}

/* Whatever is wrong with the descriptors, no message is to blame for it. */
static void
fetch_descriptors(GrpcStep *self)
{
	const char *server = self->descriptor_server->name;
	int status;
	Bytes bytes = http_get(self->descriptor_server, self->descriptor_path, &status);
	MemoryContext caller = CurrentMemoryContext;

	if (status != 200)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("server \"%s\" answered with status %d when asked for descriptors", server,
					   status),
				errhint("Check \"descriptor_url\"."));
	MemoryContextReset(self->descriptor_context);
	MemoryContextSwitchTo(self->descriptor_context);
	PG_TRY();
	{
		self->method = find_unary_method(protobuf_load_descriptor_set(bytes), self->method_name);
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_DATA_EXCEPTION)
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static bool
describe(Enrichment *enrichment, Message *message, Bytes *parts)
{
	GrpcStep *self = (GrpcStep *) enrichment;
	StringInfoData frame;
	Bytes payload;
	uint32 length;

	if (self->method.path == NULL)
		fetch_descriptors(self);
	payload = protobuf_encode(self->method.request, template_json(self->request, message));
	length = pg_hton32(payload.len);
	initStringInfo(&frame);
	appendStringInfoChar(&frame, 0);
	appendBinaryStringInfo(&frame, (char *) &length, sizeof(length));
	if (payload.len > 0)
		appendBinaryStringInfo(&frame, payload.data, payload.len);
	parts[PART_PATH] = request_part(self->method.path);
	parts[PART_BODY] = (Bytes){frame.data, frame.len};
	web_step_describe_headers(&self->web, message, parts);
	return true;
}

static void
read_reply(Enrichment *enrichment, Bytes reply, Doc *values)
{
	GrpcStep *self = (GrpcStep *) enrichment;
	uint32 length = 0;
	Bytes payload;

	if (reply.len >= FRAME_HEADER_BYTES)
		memcpy(&length, reply.data + 1, sizeof(length));
	if (reply.len != FRAME_HEADER_BYTES + (int64) pg_ntoh32(length) || reply.data[0] != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("reply of server \"%s\" is not one uncompressed gRPC message",
					   enrichment->server));
	payload = (Bytes){reply.data + FRAME_HEADER_BYTES, reply.len - FRAME_HEADER_BYTES};
	web_step_extract(&self->web, protobuf_decode(self->method.response, payload, NUL_ERROR),
					 values);
}

static const Service service = {describe, web_step_fetch, read_reply};

/* Only a server's options say where we connect, so a whole URL must lie below one of its own. */
static const char *
path_on_server(const char *url, const HttpServer *server)
{
	ListCell *cell;

	foreach(cell, server->urls)
	{
		size_t len = strlen(lfirst(cell));

		if (strncmp(url, lfirst(cell), len) == 0 && url[len] == '/')
			return url + len;
	}
	return url;
}

static void
compile_descriptor_url(GrpcStep *self, Config config)
{
	const char *path;

	if (!config_has(config, "descriptor_server"))
		config_reject(config, "descriptor_url", "needs a \"descriptor_server\"",
					  "Name the kafka_sink_http server that has the descriptors.");
	self->descriptor_server = http_server_open(config_required_string(config, "descriptor_server"));
	path =
		path_on_server(config_required_string(config, "descriptor_url"), self->descriptor_server);
	if (path[0] != '/' || url_path_climbs(path) || strchr(path, ' ') ||
		!http_header_value_is_allowed(path))
		config_reject(config, "descriptor_url", "must be a path on \"descriptor_server\"",
					  "For example: \"/descriptors/latest\".");
	self->descriptor_path = path;
	self->descriptor_context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink descriptors", ALLOCSET_SMALL_SIZES);
}

static void *
compile_grpc(Step *step, Config config)
{
	GrpcStep *self = palloc0(sizeof(GrpcStep));
	Doc request = document_get_named(config.doc, "request");

	web_step_compile(&self->web, step, config, &service);
	self->web.method = "POST";
	self->web.settings.is_grpc = true;
	web_step_add_header(&self->web, "content-type", "application/grpc", config.place);
	web_step_add_header(&self->web, "te", "trailers", config.place);
	web_step_add_header(&self->web, "grpc-accept-encoding", "identity", config.place);
	web_step_add_header(&self->web, "grpc-timeout", psprintf("%dm", self->web.settings.timeout_ms),
						config.place);

	self->method_name = config_required_string(config, "method");
	self->request = template_compile_json(
		document_is_nothing(request) ? document_object(NULL, 0) : request, config.place);
	if (config_has(config, "descriptor_set") == config_has(config, "descriptor_url"))
		config_reject(config, "descriptor_set", "or else \"descriptor_url\" must be given",
					  "Make one with protoc --include_imports --descriptor_set_out, as base64.");
	if (config_has(config, "descriptor_url"))
		compile_descriptor_url(self, config);
	else
		self->method = find_unary_method(
			protobuf_load_descriptor_text(config_get(config, "descriptor_set", DOC_STRING)),
			self->method_name);
	return self;
}

#else

static void *
compile_grpc(Step *step, Config config)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("step \"grpc\" needs a build with Protobuf"));
}

#endif

const Processor processor_grpc = {"grpc", GRPC_KEYS, .compile = compile_grpc,
								  .change = enrichment_apply, .gather = enrichment_gather};

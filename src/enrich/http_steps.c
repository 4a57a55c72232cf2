/*
 * http_steps.c
 *	  The steps http and elasticsearch.
 */
#include "postgres.h"

#include "decode/json_reader.h"
#include "enrich/web_step.h"
#include "message/document_jsonb.h"

typedef struct HttpStep
{
	WebStep web;
	Template *path;
	JsonTemplate *body;

	/* Instead of the path. */
	Template *index;
	Template *id;
} HttpStep;

static char *
document_path(const HttpStep *self, Message *message)
{
	char *index = template_text(self->index, message);
	char *id = template_text(self->id, message);
	StringInfoData path;

	if (index == NULL || id == NULL || index[0] == '\0' || id[0] == '\0')
		return NULL;

	/* These name an API, or several indexes. */
	if (!template_is_constant(self->index) && (index[0] == '_' || strpbrk(index, "*,<:")))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("\"%s\" is not the name of an index", index));
	initStringInfo(&path);
	appendStringInfoChar(&path, '/');
	http_append_escaped(&path, index, (int) strlen(index));
	appendStringInfoString(&path, "/_doc/");
	http_append_escaped(&path, id, (int) strlen(id));
	return path.data;
}

static bool
describe(Enrichment *enrichment, Message *message, Bytes *parts)
{
	HttpStep *self = (HttpStep *) enrichment;
	char *path = self->path ? template_url(self->path, message) : document_path(self, message);

	if (path == NULL)
		return false;
	if (url_path_climbs(path))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("a value from the message would put \".\" or \"..\" into the path"));
	parts[PART_PATH] = request_part(path);
	if (self->body)
		parts[PART_BODY] = request_part(document_to_json_text(template_json(self->body, message)));
	else if (strcmp(self->web.method, "GET") != 0)
		parts[PART_BODY] = request_part("");
	web_step_describe_headers(&self->web, message, parts);
	return true;
}

static void
read_reply(Enrichment *enrichment, Bytes reply, Doc *values)
{
	int mark = utf8_mark_length(reply.data, reply.len);
	Doc doc = try_read_json((Bytes){reply.data + mark, reply.len - mark}, NUL_ERROR);

	if (doc.kind == DOC_ABSENT)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("reply of server \"%s\" is not JSON that jsonb can hold", enrichment->server),
			errhint("To get nulls instead, set \"on_failure\" to \"null\"."));
	web_step_extract((WebStep *) enrichment, doc, values);
}

static const Service service = {describe, web_step_fetch, read_reply};

static void
compile_path_and_body(HttpStep *self, Config config)
{
	char *path = config_string(config, "path", "");
	Doc body = document_get_named(config.doc, "body");

	if (path[0] != '\0' && path[0] != '/' && path[0] != '?')
		config_reject(config, "path", "must start with / or ?",
					  "The scheme and the host are in the server's option url.");
	if (url_path_climbs(path))
		config_reject(config, "path", "must not have a step \".\" or \"..\"", NULL);
	self->path = template_compile(path, config.place);
	if (!document_is_nothing(body))
		self->body = template_compile_json(body, config.place);
}

static HttpStep *
compile_shared(Step *step, Config config, const char *method)
{
	HttpStep *self = palloc0(sizeof(HttpStep));

	web_step_compile(&self->web, step, config, &service);
	self->web.method = method;
	web_step_add_header(&self->web, "Accept", "application/json", config.place);
	if (strcmp(method, "GET") != 0)
		web_step_add_header(&self->web, "Content-Type", "application/json", config.place);
	return self;
}

static void *
compile_http(Step *step, Config config)
{
	char *method = config_string(config, "method", "GET");
	HttpStep *self;

	method = pstrdup(method);
	for (char *at = method; *at; at++)
		*at = (char) pg_ascii_toupper(*at);
	names_choose(NAMES("GET", "POST", "PUT"), method, "method", config.place);
	if (strcmp(method, "GET") == 0 && config_has(config, "body"))
		config_reject(config, "body", "cannot go with GET", "Set \"method\" to POST or PUT.");
	self = compile_shared(step, config, method);
	compile_path_and_body(self, config);
	return self;
}

const Processor processor_http = {
	"http", NAMES(ENRICHMENT_KEYS, "method", "path", "headers", "body"), .compile = compile_http,
	.change = enrichment_apply, .gather = enrichment_gather};

/* A missing document is an answer.  A missing index that the step itself names is not. */
static void
judge_elasticsearch(WebStep *web, const HttpCall *call, Request *request)
{
	const HttpStep *self = (HttpStep *) web;
	Doc error;

	if (call->status != 404)
		return;
	error = document_get_named(try_read_json(call->reply, NUL_REPLACE), "error");
	if (document_is_string(document_get_named(error, "type"), "index_not_found_exception") &&
		self->index && template_is_constant(self->index))
	{
		request->state = REQUEST_OUTAGE;
		request->problem = psprintf("server \"%s\" has no index \"%s\"", web->server->name,
									template_text(self->index, NULL));
		request->hint = "Create the index, or set \"tolerate\" to \"404\".";
	}
	else
		request->state = REQUEST_NOT_FOUND;
}

static void *
compile_elasticsearch(Step *step, Config config)
{
	HttpStep *self = compile_shared(step, config, config_has(config, "body") ? "POST" : "GET");

	self->web.judge = judge_elasticsearch;
	if (config_has(config, "path"))
	{
		if (config_has(config, "index") || config_has(config, "id"))
			config_reject(config, "path", "cannot go with \"index\" or \"id\"", NULL);
		compile_path_and_body(self, config);
		return self;
	}
	if (config_has(config, "body"))
		config_reject(config, "body", "needs a \"path\"", "For example: \"/customers/_search\".");
	self->index = template_compile(config_required_string(config, "index"), config.place);
	self->id = template_compile(config_required_string(config, "id"), config.place);
	return self;
}

const Processor processor_elasticsearch = {
	"elasticsearch", NAMES(ENRICHMENT_KEYS, "index", "id", "path", "headers", "body"),
	.compile = compile_elasticsearch, .change = enrichment_apply, .gather = enrichment_gather};

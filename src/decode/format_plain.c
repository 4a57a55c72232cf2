/*
 * format_plain.c
 *	  The formats "text" and "bytes", and "auto" for keys.
 */
#include "postgres.h"

#include "decode/decoder.h"

static Doc
as_part(const Decoder *decoder, Doc scalar)
{
	return decoder->is_key ? scalar : document_wrap(field_name_of("value"), scalar);
}

static Doc
decode_text(Decoder *decoder, Bytes bytes)
{
	return as_part(decoder, utf8_to_document(bytes.data, bytes.len, decoder->nul));
}

static Doc
decode_bytes(Decoder *decoder, Bytes bytes)
{
	return as_part(decoder, document_hex(bytes.data, bytes.len));
}

static void
open_auto(Decoder *decoder, Config options)
{
	decoder->state = decoder_open(format_json.name, true, options);
}

static Doc
decode_auto(Decoder *decoder, Bytes bytes)
{
	Doc doc = format_json_try(decoder->state, bytes);

	return doc.kind != DOC_ABSENT ? doc : utf8_or_hex(bytes.data, bytes.len);
}

const Format format_text = {"text", NULL, decode_text};
const Format format_bytes = {"bytes", NULL, decode_bytes};
const Format format_auto = {"auto", open_auto, decode_auto};

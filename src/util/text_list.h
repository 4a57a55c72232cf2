/*
 * text_list.h
 *	  Items with a separator between them, as statements and messages list them.
 */
#ifndef KAFKA_SINK_TEXT_LIST_H
#define KAFKA_SINK_TEXT_LIST_H

#include "lib/stringinfo.h"

static inline void
text_list_append(StringInfo list, const char *separator, const char *item)
{
	appendStringInfo(list, "%s%s", list->len > 0 ? separator : "", item);
}

#endif

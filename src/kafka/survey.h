/*
 * survey.h
 *	  Finding out, without blocking, which partitions exist and what offsets they hold.
 */
#ifndef KAFKA_SINK_SURVEY_H
#define KAFKA_SINK_SURVEY_H

#include "pgtime.h"

#include "kafka/consumer.h"

#define TOPIC_ID_LENGTH 32

typedef enum StartKind
{
	START_EARLIEST,
	START_LATEST,
	START_TIME,
	START_GROUP,
	START_OFFSET,
} StartKind;

typedef struct StartPoint
{
	StartKind kind;
	int64 value; /* epoch milliseconds, or an offset */
	const char *group;
} StartPoint;

/* Which partitions to look at. */
typedef struct Selection
{
	List *topics; /* names; one that starts with ^ is a regex */
	int shard_index;
	int shard_count;
} Selection;

typedef struct PartitionSurvey
{
	const char *topic;
	int32 partition;
	int64 first;
	int64 end;						/* the last stable offset */
	int64 start;					/* where the start point is */
	char topic_id[TOPIC_ID_LENGTH]; /* empty if unknown */
} PartitionSurvey;

typedef struct Survey
{
	const char *error; /* if set, nothing else is */
	const char *cluster_id;
	PartitionSurvey *partitions; /* sorted */
	int count;
	const char **topics; /* those that exist */
	int topic_count;
	const char *absence; /* why a named topic is not among them */
	const char *outage;	 /* why some partitions that exist are left out */
	int group_members;
	bool group_has_offsets;
	struct SurveyWork *work;
} Survey;

/* "earliest", "latest", a timestamp or "group:NAME".  The place is named in errors. */
extern StartPoint start_point_parse(const char *text, pg_tz *zone, const char *place);

/* Raises an error for a name or regex that is not valid. */
extern void selection_check(const Selection *selection);

extern Survey *survey_start(Consumer *consumer, const Selection *selection, StartPoint start);

/* Call until it returns true; consumer_wait() wakes when there may be news. */
extern bool survey_advance(Survey *survey);

/* Once it is complete: lets it be freed with that context. */
extern void survey_hand_over(Survey *survey, MemoryContext context);

extern PartitionSurvey *survey_find(const Survey *survey, const char *topic, int32 partition);

/* For the ids of clusters and topics.  False if either is unknown. */
extern bool survey_id_differs(const char *stored, const char *found);

/* Raises an error if the start point cannot be used yet. */
extern void survey_check_start(const Survey *survey, StartPoint start);

#endif

/*
 * data_loss.c
 *	  The judge of data loss, for workers and for seek().
 */
#include "postgres.h"

#include "engine/data_loss.h"

Progress
progress_in_log(const Survey *survey, const PartitionSurvey *found, int64 offset)
{
	Progress progress = progress_at(found->topic, found->partition, offset);

	progress.cluster_id = survey->cluster_id;
	progress.topic_id = found->topic_id[0] ? found->topic_id : NULL;
	return progress;
}

bool
data_loss_is_other_log(const Progress *stored, const Survey *survey, const PartitionSurvey *found)
{
	return survey_id_differs(stored->cluster_id, survey->cluster_id) ||
		   survey_id_differs(stored->topic_id, found->topic_id);
}

LossSign
data_loss_sign_of(const Progress *stored, const Record *first)
{
	/* Without a timestamp, we may never have seen a record at that offset. */
	bool is_known = stored->last_timestamp != DT_NOBEGIN;

	if (first->offset == stored->last_offset)
		return (LossSign){is_known && first->timestamp != stored->last_timestamp
							  ? LOSS_SIGN_REPLACED
							  : LOSS_SIGN_NONE};
	if (first->offset < stored->next_offset)
		return (LossSign){LOSS_SIGN_REPLACED};
	return (LossSign){is_known ? LOSS_SIGN_MISSING : LOSS_SIGN_NONE};
}

static Loss
parted_at(int64 offset, const Progress *stored, const PartitionSurvey *found)
{
	return (Loss){psprintf("the log was truncated at offset " INT64_FORMAT, offset),
				  Max(Min(offset, stored->next_offset), found->first),
				  .is_same_before = offset >= found->first};
}

/* Any guess at where the logs part could skip messages, so all of the log counts as unread. */
static Loss
parted_anywhere(const char *reason, const PartitionSurvey *found)
{
	return (Loss){
		reason, found->first,
		found->topic_id[0]
			? "no leader epoch shows from which offset the partition has changed"
			: "only librdkafka 2.3 and later can find from which offset the partition has changed"};
}

/* Whoever has read nothing that the log still holds has missed nothing by a change to it. */
static bool
stands_at_start(const Progress *stored, const PartitionSurvey *found)
{
	int64 last_read =
		stored->last_offset == NO_OFFSET ? stored->next_offset - 1 : stored->last_offset;

	return last_read < found->first && stored->next_offset <= found->end;
}

Loss
data_loss_find(const Progress *stored, const Survey *survey, const PartitionSurvey *found,
			   LossSign sign)
{
	/* A topic that is recreated counts its epochs anew. */
	bool is_same_topic = stored->topic_id && found->topic_id[0];
	bool has_last = stored->last_offset >= found->first;

	if (survey_id_differs(stored->cluster_id, survey->cluster_id))
		return (Loss){psprintf("the server now leads to cluster \"%s\", not \"%s\"",
							   survey->cluster_id, stored->cluster_id),
					  found->first};
	if (data_loss_is_other_log(stored, survey, found))
		return (Loss){"the topic was recreated", found->first};
	if (sign.kind == LOSS_SIGN_HOLE_FILLED || (sign.kind == LOSS_SIGN_EPOCH_ENDED && is_same_topic))
		return parted_at(sign.offset, stored, found);
	if (sign.kind == LOSS_SIGN_REPLACED || sign.kind == LOSS_SIGN_EPOCH_ENDED)
		return parted_anywhere("the topic was recreated, or its log rewritten", found);
	if (stored->next_offset < found->first)
		return (Loss){psprintf("offsets " INT64_FORMAT " to " INT64_FORMAT
							   " were deleted before they were read",
							   stored->next_offset, found->first - 1),
					  found->first};
	if (sign.kind == LOSS_SIGN_MISSING && has_last && found->is_never_compacted)
		return parted_anywhere(
			"the last record that was read is gone: the log was truncated, or the topic recreated",
			found);

	/* A broker says that during an election, and when only the record before ours was deleted. */
	if (sign.kind != LOSS_SIGN_OUT_OF_RANGE || stands_at_start(stored, found))
		return (Loss){0};
	if (is_same_topic && stored->last_offset == NO_OFFSET)
		return (Loss){"the offset is out of range", Min(stored->next_offset, found->end)};
	return parted_anywhere(
		"the offset is out of range: the log was truncated, or the topic recreated", found);
}

Progress
data_loss_resume(const Progress *stored, const Survey *survey, const PartitionSurvey *found,
				 Loss loss)
{
	Progress progress = progress_in_log(survey, found, loss.resume_at);

	/* So that a second truncation is noticed, even if nothing is read in between. */
	if (loss.is_same_before)
	{
		progress.last_offset = Min(stored->last_offset, loss.resume_at - 1);
		progress.leader_epoch = stored->leader_epoch;
		if (progress.last_offset == stored->last_offset)
			progress.last_timestamp = stored->last_timestamp;
	}
	return progress;
}

package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/protocol"
)

// identify digests a job's command. Its parameters are compared as decoded, so
// their encoding and order do not count; nor does how the caller listens.
func identify(c *command) (journal.Identity, error) {
	var identity journal.Identity
	if c.messageID == "" {
		if c.correlationID != "" {
			identity.Delivery = journal.Sum(c.userID, c.queue, c.correlationID, c.spec.Name, c.target, string(c.body))
		}
		return identity, nil
	}
	parameters, err := canonical(c.request)
	identity.Key = journal.Sum(c.userID, c.messageID)
	identity.Parameters = journal.Sum(c.spec.Name, c.vhost, c.target, parameters)
	return identity, err
}

// canonical spells a request for its digest. The journal stores that, so no release may spell it otherwise.
func canonical(request any) (string, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	var parameters map[string]json.RawMessage
	if err := cmp.Or(enc.Encode(request), json.Unmarshal(text.Bytes(), &parameters)); err != nil {
		return "", err
	}
	delete(parameters, "vhost")
	delete(parameters, "wait")
	delete(parameters, "progress")
	text.Reset()
	err := enc.Encode(parameters)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// redelivered never runs the command, since another replica may be about to record its start.
func (s *jobs) redelivered(ctx context.Context, c *command, identity journal.Identity, talk *conversation) outcome {
	syncing, cancel := context.WithTimeout(ctx, journalPatience)
	defer cancel()
	if s.journal.Sync(syncing) == nil {
		if earlier := s.journal.Find(identity); earlier != nil {
			return s.repeat(ctx, c, identity, earlier, talk)
		}
	}
	return failed(errRedelivered)
}

// repeat gives a command the outcome of the job that it stands for, once there is one.
func (s *jobs) repeat(ctx context.Context, c *command, identity journal.Identity, earlier *journal.Earlier, talk *conversation) outcome {
	id := earlier.ID
	if earlier.Parameters != identity.Parameters {
		return failed(protocol.Errorf(protocol.CodeBadRequest, "this message_id was used for job %s, which had another method, target or parameters", id).
			WithHint("give each new command a message_id of its own"))
	}
	if c.job = id; c.detached() {
		return accepted(id)
	}
	talk.expect(id)
	if s.await(ctx, id, talk.report) != nil {
		return failed(protocol.Errorf(protocol.CodeInterrupted, "the agent stopped while it waited for job %s", id).
			WithHint("send the command again with the same message_id, or ask jobs.get"))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, journalPatience, errNoJournal)
	defer cancel()
	job, err := s.journal.Get(ctx, id)
	switch {
	case err != nil:
		return failed(err)
	case job == nil || job.State == protocol.JobRunning:
		return failed(protocol.Errorf(protocol.CodeInterrupted, "the command ran as job %s, whose outcome has left the journal", id))
	}
	result := outcome{counts: job.Result, err: job.Error}
	if job.Result != nil {
		result.result = job.Result
	}
	onlyCounts := c.spec.Result == reflect.TypeFor[protocol.Counts]() && c.spec != protocol.MessagesExport.Spec
	if result.err == nil && !onlyCounts {
		result.err = protocol.Errorf(protocol.CodeBadRequest, "the command ran as job %s, and the journal keeps only its counts", id).
			WithHint("to read the messages again, use a new message_id")
	}
	return result
}

// await waits until the journal has a job's end.
func (s *jobs) await(ctx context.Context, id string, progress func(protocol.Counts)) error {
	for {
		job, changed := s.journal.Watch(id)
		if job == nil {
			return nil
		}
		if job.Result != nil {
			progress(*job.Result)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

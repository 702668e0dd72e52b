package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// identify digests a job's command. Its parameters are compared as decoded, so
// their encoding and order do not count; nor does how the caller listens.
func identify(c Command) (Identity, error) {
	if c.MessageID == "" {
		return Identity{Delivery: c.Delivery}, nil
	}
	parameters, err := canonical(c.Request)
	return Identity{Key: Sum(c.Caller, c.MessageID), Parameters: Sum(c.Spec.Name, c.Vhost, c.Target, parameters)}, err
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

// checkRepeat refuses a command that has an earlier job's message_id but asks for something else.
func checkRepeat(identity Identity, earlier *Earlier) error {
	if earlier.Parameters == identity.Parameters {
		return nil
	}
	return protocol.Errorf(protocol.CodeBadRequest, "this message_id was used for job %s, which had another method, target or parameters", earlier.ID).
		WithHint("give each new command a message_id of its own")
}

// Find returns the id of the job that c stands for, or "" if it knows of none. It starts nothing.
func (s *Jobs) Find(c Command) (earlierID string, err error) {
	identity, err := identify(c)
	if err != nil {
		return "", err
	}
	ctx, cancel := withPatience(s.Stages.Commands)
	defer cancel()
	_ = s.History.Store.Sync(ctx) // a job that the index has already is an answer all the same
	earlier := s.History.Find(identity)
	if earlier == nil {
		return "", nil
	}
	return earlier.ID, checkRepeat(identity, earlier)
}

// Await returns a job once it has ended, whichever replica runs it.
func (s *Jobs) Await(ctx context.Context, id string, progress func(protocol.Counts)) (*protocol.Job, error) {
	if s.await(ctx, id, progress) != nil {
		return nil, protocol.Errorf(protocol.CodeInterrupted, "stopped waiting for job %s", id).
			WithHint("send the same command again, or ask `jobs.get`")
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	job, err := s.History.Get(ctx, id)
	if err == nil && (job == nil || job.State == protocol.JobRunning) {
		return nil, protocol.Errorf(protocol.CodeInterrupted, "the command ran as job %s, whose outcome has left the journal", id)
	}
	return job, err
}

// await waits until the history has a job's end.
func (s *Jobs) await(ctx context.Context, id string, progress func(protocol.Counts)) error {
	for {
		job, changed := s.History.Watch(id)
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

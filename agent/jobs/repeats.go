package jobs

import (
	"context"

	"github.com/warrener/warrener/protocol"
)

// identify gives the digests by which the job of c is found again.
func identify(c Command) Identity {
	identity := Identity{Delivery: c.Delivery}
	if c.MessageID != "" {
		identity = Identity{Key: Sum(c.Caller, c.MessageID), Parameters: digest(c, incidental), DigestVersion: digestVersion}
	}
	if secret := c.token().secret; secret != nil {
		command := digest(c, notPlanned)
		identity.Plan = Sum(string(secret), string(command[:]))
	}
	return identity
}

// checkRepeat refuses a command that has an earlier job's message_id but asks for something else.
func checkRepeat(c Command, earlier *Earlier) error {
	switch {
	case earlier.Key != Sum(c.Caller, c.MessageID), // it was found by its plan or its delivery, which cover the parameters
		earlier.DigestVersion == 0 && earlier.Parameters == firstDigest(c),
		earlier.DigestVersion == digestVersion && earlier.Parameters == digest(c, incidental):
		return nil
	}
	return protocol.Errorf(protocol.CodeBadRequest, "this message_id was used for job %s, which had another method, target or parameters", earlier.ID).
		WithHint("give each new command a message_id of its own")
}

// Find returns the id of the job that c stands for, or "" if it knows of none. It starts nothing.
func (s *Jobs) Find(c Command) (earlierID string, err error) {
	ctx, cancel := withPatience(s.Stages.Commands)
	defer cancel()
	return s.find(ctx, c, identify(c))
}

func (s *Jobs) find(ctx context.Context, c Command, identity Identity) (earlierID string, err error) {
	if identity == (Identity{}) {
		return "", nil
	}
	_ = s.History.Store.Sync(ctx) // a job that the index has already is an answer all the same
	earlier := s.History.Find(identity)
	if earlier == nil {
		return "", nil
	}
	return earlier.ID, checkRepeat(c, earlier)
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

package agent

import (
	"context"
	"errors"
	"strings"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
)

// The values of WARRENER_JOURNAL.
const (
	journalAuto   = "auto"
	journalStream = "stream"
	journalMemory = "memory"
)

func (c Config) journalSetting() (string, error) {
	switch setting := strings.ToLower(c.Journal); setting {
	case journalAuto, journalStream, journalMemory:
		return setting, nil
	}
	return "", errors.New("WARRENER_JOURNAL must be auto, stream or memory")
}

// chooseStore waits for the broker if need be, and keeps jobs in memory where there can be no journal.
// It must return before the first command is taken.
func (a *Agent) chooseStore(ctx context.Context) (inMemory bool) {
	var reason string
	switch a.journalSetting {
	case journalMemory:
		reason = "WARRENER_JOURNAL is memory"
	case journalAuto:
		asking, answered := context.WithCancel(ctx)
		defer answered()
		link.Keep(asking, a.parts.Log, "journal", func(ctx context.Context, _ func()) (err error) {
			reason, err = a.journal.Unavailable(ctx)
			if err == nil {
				answered()
			}
			a.storeTrouble.Set(err)
			return err
		})
	}
	if reason == "" {
		return false
	}
	lack := "a journal (" + reason + "): jobs, message ids and plans are forgotten at a restart, and only one replica takes commands at a time"
	a.parts.Log.Warn("working without a journal", "lacks", lack)
	a.service.Lack(lack)
	history := &a.parts.Jobs.History
	history.Store = jobs.NewMemory(history.Index)
	return true
}

// openJournal runs the journal until ctx ends. The agent is not ready until the stream exists.
func (a *Agent) openJournal(ctx context.Context) {
	a.storeTrouble.Set(errNoJournal)
	a.support.Go(func() { a.journal.Run(ctx) })
	a.support.Go(func() {
		select {
		case <-a.journal.Opened():
			a.storeTrouble.Set(nil)
		case <-ctx.Done():
		}
	})
}

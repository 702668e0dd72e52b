package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// quietStart is how long a command runs without a bar. A quick one would only make it flash, with a rate that means nothing.
const quietStart = 500 * time.Millisecond

var waitingFor = map[string]string{protocol.WaitingCanary: " (watching the canaries)", protocol.WaitingDestination: " (waiting for the destination)"}

// progress is a bar on standard error, if that is a terminal.
type progress struct {
	bar     *progressbar.ProgressBar // nil without a terminal
	label   string
	wanted  int // as display.Progress takes it
	started time.Time
	drawn   bool
}

func (s *session) newProgress(spec *protocol.Spec, request any) *progress {
	selection, _ := protocol.SelectionOf(request)
	p := &progress{label: spec.Verb, wanted: display.Wanted(selection, 0), started: time.Now()}
	if run, _ := protocol.RunOf(request); run.DryRun {
		p.label = "dry run"
	}
	if isTerminal(s.Stderr) && !s.streaming {
		p.bar = progressbar.NewOptions(1,
			progressbar.OptionSetWriter(s.Stderr), progressbar.OptionSetDescription(p.label), progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"),
			progressbar.OptionSetPredictTime(true), progressbar.OptionClearOnFinish())
		p.bar.StartWithoutRender()
	}
	return p
}

func (p *progress) report(counts protocol.Counts) {
	p.set(display.Progress(counts, p.wanted))
	if p.drawn {
		p.bar.Describe(p.label + waitingFor[counts.Waiting])
	}
}

func (p *progress) set(done, total int) {
	if p.bar == nil || total == 0 || time.Since(p.started) < quietStart {
		return
	}
	if total != p.bar.GetMax() {
		p.bar.ChangeMax(total)
	}
	p.drawn = true
	_ = p.bar.Set(min(done, total)) // a bar that cannot be drawn must not stop the work
}

func (p *progress) clear() {
	if p.drawn {
		_ = p.bar.Clear()
	}
}

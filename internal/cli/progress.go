package cli

import (
	"io"

	"github.com/schollz/progressbar/v3"

	"github.com/warrener/warrener/protocol"
)

// progress is a bar on standard error, if that is a terminal. It appears with the first step.
type progress struct {
	terminal  io.Writer
	label     string
	selection protocol.Selection
	bar       *progressbar.ProgressBar
}

func (s *session) newProgress(spec *protocol.Spec, request any) *progress {
	p := &progress{label: spec.Verb}
	if run, _ := protocol.RunOf(request); run.DryRun {
		p.label = "dry run"
	}
	p.selection, _ = protocol.SelectionOf(request)
	if isTerminal(s.Stderr) && !s.streaming {
		p.terminal = s.Stderr
	}
	return p
}

// report measures against the matches where their number is known, and else against the queue.
func (p *progress) report(counts protocol.Counts) {
	if wanted := max(p.selection.Limit, len(p.selection.Checksums)); wanted > 0 && p.selection.Where == "" {
		p.set(counts.Matched, min(wanted, counts.Total))
	} else {
		p.set(counts.Scanned, counts.Total)
	}
}

func (p *progress) set(done, total int) {
	if p.terminal == nil || total == 0 || p.bar == nil && (done == 0 || done >= total) {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(p.label), progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"),
			progressbar.OptionSetPredictTime(true), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set(min(done, total)) // a bar that cannot be drawn must not stop the work
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

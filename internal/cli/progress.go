package cli

import (
	"io"

	"github.com/schollz/progressbar/v3"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// progress is a bar on standard error, if that is a terminal. It appears with the first step.
type progress struct {
	terminal io.Writer
	label    string
	wanted   int // as display.Progress takes it
	bar      *progressbar.ProgressBar
}

func (s *session) newProgress(spec *protocol.Spec, request any) *progress {
	p := &progress{label: spec.Verb}
	if run, _ := protocol.RunOf(request); run.DryRun {
		p.label = "dry run"
	}
	selection, _ := protocol.SelectionOf(request)
	p.wanted = display.Wanted(selection, 0)
	if isTerminal(s.Stderr) && !s.streaming {
		p.terminal = s.Stderr
	}
	return p
}

func (p *progress) report(counts protocol.Counts) { p.set(display.Progress(counts, p.wanted)) }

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
	if total != p.bar.GetMax() {
		p.bar.ChangeMax(total)
	}
	_ = p.bar.Set(min(done, total)) // a bar that cannot be drawn must not stop the work
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

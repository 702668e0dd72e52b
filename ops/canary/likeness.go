package canary

import (
	"bytes"
	"slices"
	"strings"

	"github.com/warrener/warrener/ops/message"
)

// resembles reports whether m could be a trial copy that was published anew.
func (w *Watch) resembles(m *message.Message) bool {
	if m.Job() != "" {
		return false // Another job made it, or it was rotated.
	}
	traits := m.Copy().Traits()
	return slices.ContainsFunc(traits[:], func(trait uint64) bool { return w.traits[trait] })
}

// mentions finds a job's id also where a framework has wrapped the failed message in a header or a body.
func mentions(m *message.Message, job string) bool {
	for _, value := range m.Headers {
		if text, ok := value.(string); ok && strings.Contains(text, job) {
			return true
		}
	}
	return bytes.Contains(m.Body, []byte(job))
}

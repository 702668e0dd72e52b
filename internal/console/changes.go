package console

import (
	"crypto/rand"
	"slices"
	"sync"

	"github.com/warrener/warrener/protocol"
)

// The console remembers far more changes than one person has open, unless they are huge.
const (
	changesKept     = 100
	changeBytesKept = 64 << 20
)

// changes remembers each step of the latest changes under an address of its own. So Back and Reload show
// that very step again with what was typed, and a preview's button can only ever run that preview's plan.
// The zero value is ready for use.
type changes struct {
	mutex  sync.Mutex
	latest []change // oldest first
}

// At is the address of one of the change's pages.
func (c change) At(path string) string { return link(path, with(nil, "id", c.ID)) }

// footprint is roughly the memory that a change takes.
func (c change) footprint() int {
	const eachChecksum, copiesOfABody = changeDigits + 16, 5
	return len(c.Checksums)*eachChecksum + len(c.Form["body"])*copiesOfABody
}

// add keeps a new step, and leads to its page.
func (s *changes) add(step change, path string) view {
	step.ID = rand.Text()
	s.put(step)
	return view{redirect: step.At(path)}
}

// put replaces the step with that id, or adds it.
func (s *changes) put(step change) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.latest = append(slices.DeleteFunc(s.latest, func(kept change) bool { return kept.ID == step.ID }), step)
	bytes := 0
	for i, kept := range slices.Backward(s.latest) {
		bytes += kept.footprint()
		if bytes > changeBytesKept || len(s.latest)-i > changesKept {
			s.latest = slices.Delete(s.latest, 0, i+1)
			return
		}
	}
}

// wordsOf describes how the messages of a job were picked, if it is one of these changes. The job's
// own record has only their checksums.
func (s *changes) wordsOf(job string) []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, kept := range s.latest {
		if job != "" && kept.Job == job {
			return kept.Words
		}
	}
	return nil
}

func (s *changes) get(id string) (change, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := slices.IndexFunc(s.latest, func(kept change) bool { return kept.ID == id })
	if found < 0 {
		return change{}, protocol.Errorf(protocol.CodePlanExpired, "the console no longer has this preview, so nothing ran").
			WithHint("open the queue and preview the change again")
	}
	return s.latest[found], nil
}

package console

import (
	"slices"
	"sync"

	"github.com/warrener/warrener/protocol"
)

// previewsKept is far more than one person has open.
const previewsKept = 200

// previews remembers the latest previews. The zero value is ready for use.
type previews struct {
	mutex  sync.Mutex
	latest []preview // oldest first
}

// put adds a preview, or replaces the one with its id.
func (s *previews) put(p preview) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.latest = slices.DeleteFunc(s.latest, func(kept preview) bool { return kept.ID == p.ID })
	s.latest = append(s.latest[max(0, len(s.latest)+1-previewsKept):], p)
}

func (s *previews) get(id string) (preview, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := slices.IndexFunc(s.latest, func(kept preview) bool { return kept.ID == id })
	if found < 0 {
		return preview{}, protocol.Errorf(protocol.CodePlanExpired, "the console no longer has this preview, so nothing ran").
			WithHint("open the queue and preview the change again")
	}
	return s.latest[found], nil
}

package console

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/doctor"
)

const (
	// warningsLast is how long one examination of a vhost serves.
	warningsLast = time.Minute
	// warningsPatience is how long a page waits for a vhost's first examination. A later page shows what that found.
	warningsPatience = 2 * time.Second
	// examinersAtOnce spares a broker that has many vhosts.
	examinersAtOnce = 4
)

// warning is a finding of the doctor about one queue.
type warning = doctor.Finding

// warnings keeps what the doctor has found in the vhosts that pages have shown.
type warnings struct {
	site  *doctor.Site
	ctx   context.Context // ends with the console
	stop  context.CancelFunc
	turns chan struct{}
	work  sync.WaitGroup

	mutex   sync.Mutex
	byVhost map[string]*examination
}

type examination struct {
	found []warning
	due   time.Time     // of the next; zero while one is under way
	first chan struct{} // is closed when the first has ended
}

func newWarnings(site *doctor.Site) *warnings {
	w := &warnings{site: site, turns: make(chan struct{}, examinersAtOnce), byVhost: map[string]*examination{}}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

func (w *warnings) close() {
	w.mutex.Lock()
	w.stop()
	w.mutex.Unlock()
	w.work.Wait()
	if w.site != nil {
		w.site.Close()
	}
}

// of gives the warnings about one queue.
func (w *warnings) of(ctx context.Context, queue location) []warning {
	return w.in(ctx, queue.Vhost)[queue]
}

// in gives the warnings about the queues of some vhosts. It renews old ones in the background.
func (w *warnings) in(ctx context.Context, vhosts ...string) map[location][]warning {
	if w.site == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, warningsPatience)
	defer cancel()
	examinations := map[string]*examination{}
	for _, vhost := range vhosts {
		examinations[vhost] = w.examine(vhost)
	}
	byQueue := map[location][]warning{}
	for vhost, e := range examinations {
		select {
		case <-e.first:
		case <-ctx.Done():
		}
		w.mutex.Lock()
		for _, found := range e.found {
			byQueue[location{vhost, found.Queue}] = append(byQueue[location{vhost, found.Queue}], found)
		}
		w.mutex.Unlock()
	}
	return byQueue
}

func (w *warnings) examine(vhost string) *examination {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	e, known := w.byVhost[vhost]
	if !known {
		e = &examination{first: make(chan struct{})}
		w.byVhost[vhost] = e
	}
	if known && (e.due.IsZero() || time.Now().Before(e.due)) || w.ctx.Err() != nil {
		return e
	}
	e.due = time.Time{}
	w.work.Go(func() {
		w.turns <- struct{}{}
		defer func() { <-w.turns }()
		ctx, cancel := context.WithTimeout(w.ctx, warningsLast)
		defer cancel()
		// A login that can work through an agent may lack the management API. Its pages then do without warnings.
		found, _ := w.site.Losses(ctx, vhost)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		e.found, e.due = found, time.Now().Add(warningsLast)
		if !known {
			close(e.first)
		}
	})
	return e
}

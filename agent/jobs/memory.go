package jobs

import (
	"context"
	"sync"
	"time"
)

// memoryJobs is how many ended jobs a Memory keeps whole. Of older ones the index still knows the keys.
const memoryJobs = 10_000

// Memory is a Store for one process, and ends with it.
type Memory struct {
	index *Index

	mutex sync.Mutex
	ends  map[int64]*Entry // by position; the index itself has every running job whole
	next  int64
	plans sync.Map // of []byte by Digest
}

// NewMemory returns an empty store that feeds index.
func NewMemory(index *Index) *Memory {
	index.MarkCaughtUp()
	return &Memory{index: index, ends: map[int64]*Entry{}}
}

// Append implements Store.
func (m *Memory) Append(_ context.Context, e *Entry) (Verdict, error) { return m.apply(e), nil }

func (m *Memory) apply(e *Entry) Verdict {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	position := m.next
	if e.Kind == KindEnd {
		m.ends[position] = e
		delete(m.ends, position-memoryJobs)
		m.next++
	}
	return m.index.Apply(e, position)
}

// Sync implements Store. Nobody else writes, so there is nothing to wait for.
func (m *Memory) Sync(context.Context) error { return nil }

// Read implements Store.
func (m *Memory) Read(_ context.Context, positions []int64) (map[int64]*Entry, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	found := map[int64]*Entry{}
	for _, position := range positions {
		found[position] = m.ends[position]
	}
	return found, nil
}

// SavePlan implements Store.
func (m *Memory) SavePlan(_ context.Context, name Digest, data []byte) (int64, error) {
	m.plans.Store(name, data)
	time.AfterFunc(PlanLifetime+time.Minute, func() { m.plans.Delete(name) })
	return 0, nil
}

// LoadPlan implements Store.
func (m *Memory) LoadPlan(_ context.Context, name Digest, _ int64, limit int) ([]byte, error) {
	saved, _ := m.plans.Load(name)
	data, _ := saved.([]byte)
	return data[:min(len(data), limit)], nil
}

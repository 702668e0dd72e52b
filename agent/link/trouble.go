package link

import "sync/atomic"

// Trouble is why something that is kept up does not work at the moment. The zero value means that it does.
type Trouble struct{ cause atomic.Pointer[error] }

// Set replaces the cause; nil clears it.
func (t *Trouble) Set(cause error) { t.cause.Store(&cause) }

// Get returns the cause, or nil.
func (t *Trouble) Get() error {
	if cause := t.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

package broker

import (
	"fmt"
	"os"
	"sync"
)

// Renewable is a setting with a login in it. If it comes from a file, it follows that file,
// where a token or a password may be replaced while the program runs.
type Renewable[T any] struct {
	name, file string
	parse      func(string) (T, error)
	samePlace  func(a, b T) bool

	mutex sync.Mutex
	text  string
	value T
}

// NewRenewable reads the setting as Secret does. Later content of the file counts only if it parses and
// samePlace accepts it, so that neither a half-written file nor another broker's address takes effect.
func NewRenewable[T any](name, value, file string, parse func(string) (T, error), samePlace func(a, b T) bool) (*Renewable[T], error) {
	text, err := Secret(name, value, file)
	if err != nil {
		return nil, err
	}
	parsed, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r := &Renewable[T]{name: name, parse: parse, samePlace: samePlace, text: text, value: parsed}
	// A pipe can be read only once.
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		r.file = file
	}
	return r, nil
}

// Get reads the file, if there is one, and returns the newest good value.
func (r *Renewable[T]) Get() T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	text, err := Secret(r.name, "", r.file)
	if r.file == "" || err != nil || text == r.text {
		return r.value
	}
	r.text = text
	if fresh, err := r.parse(text); err == nil && r.samePlace(r.value, fresh) {
		r.value = fresh
	}
	return r.value
}

// last is Get without reading the file.
func (r *Renewable[T]) last() T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.value
}

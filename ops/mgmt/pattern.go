package mgmt

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const matchTimeout = 250 * time.Millisecond

// Pattern is a regular expression as RabbitMQ reads it in policies and permissions:
// PCRE, over bytes, and not anchored.
type Pattern struct {
	compiled func() (matcher, error)
}

type matcher func(string) (bool, error)

// NewPattern compiles source on first use.
func NewPattern(source string) Pattern {
	return Pattern{sync.OnceValues(func() (matcher, error) { return compile(bytesAsRunes(source)) })}
}

// UnmarshalText lets a Pattern be decoded from JSON.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = NewPattern(string(text))
	return nil
}

// Match fails if the pattern uses a part of PCRE that is not supported, or takes too long.
func (p Pattern) Match(name string) (bool, error) {
	if p.compiled == nil {
		return false, errors.New("the pattern is missing")
	}
	match, err := p.compiled()
	if err != nil {
		return false, err
	}
	return match(bytesAsRunes(name))
}

func compile(source string) (matcher, error) {
	linear, err := regexp.Compile(source)
	if err == nil {
		return func(name string) (bool, error) { return linear.MatchString(name), nil }, nil
	}
	// Look-arounds, as in the common ^(?!amq\.), need a backtracking engine.
	// This one would misread a POSIX class or a class after a hyphen.
	if strings.Contains(source, "[:") || nestedClass.MatchString(source) {
		return nil, err
	}
	backtracking, err := regexp2.Compile(source)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = matchTimeout
	return backtracking.MatchString, nil
}

var nestedClass = regexp.MustCompile(`\[[^\]]*-\[`)

func bytesAsRunes(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

package httpapi

import (
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// maxPath is below the 8000 bytes that RabbitMQ takes in a request line.
const maxPath = 7 << 10

// Path is a path below /api, decoded. The checks and the request are both made from
// this one form, so that they cannot read it differently.
type Path struct {
	segments []string
	query    url.Values
}

// ParsePath refuses a path that RabbitMQ, or a proxy before it, might resolve to another.
func ParsePath(raw string) (Path, error) {
	if len(raw) > maxPath {
		return Path{}, protocol.Errorf(protocol.CodeTooLarge, "the API path is %d bytes long; the limit is %d", len(raw), maxPath)
	}
	rawPath, rawQuery, _ := strings.Cut(strings.TrimSpace(raw), "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return Path{}, badPath("has a query that is not valid: " + err.Error())
	}
	path := Path{query: query}
	for escaped := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(rawPath, "/"), "/"), "/") {
		segment, err := url.PathUnescape(escaped)
		switch {
		case err != nil:
			return Path{}, badPath("has a % that starts no escape")
		case segment == "":
			return Path{}, badPath("is empty or has an empty segment")
		case climbs(segment):
			return Path{}, badPath("has . or .. as a segment")
		}
		path.segments = append(path.segments, segment)
	}
	if len(path.segments) > 1 && path.segments[0] == "api" {
		path.segments = path.segments[1:]
	}
	return path, nil
}

// climbs looks inside a segment too, as some proxies decode %2F before they resolve dots.
func climbs(segment string) bool {
	parts := strings.FieldsFunc(segment, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.Contains(parts, ".") || slices.Contains(parts, "..")
}

func badPath(problem string) error {
	return protocol.Errorf(protocol.CodeBadRequest, "the API path %s", problem).
		WithHint("write it as in /queues/%%2F/orders: %%2F for a slash in a name, %%25 for a percent sign, amq.default for the default exchange")
}

func (p Path) String() string {
	if len(p.query) == 0 {
		return mgmt.Path(p.segments...)
	}
	return mgmt.Path(p.segments...) + "?" + p.query.Encode()
}

// Loggable is a path without the parts that can hold a secret.
func Loggable(raw string) string {
	path, err := ParsePath(raw)
	if err != nil {
		return "(not a valid path)"
	}
	if i := slices.Index(path.segments, "hash_password"); i >= 0 {
		path.segments = path.segments[:i+1]
	}
	return mgmt.Path(path.segments...)
}

// match compares the path with a shape such as "queues/VHOST/*", and gives the segment at VHOST.
func (p Path) match(shape string) (vhost string, ok bool) {
	parts := strings.Split(shape, "/")
	if len(parts) != len(p.segments) {
		return "", false
	}
	for i, part := range parts {
		if part == "VHOST" {
			vhost = p.segments[i]
		} else if part != "*" && part != p.segments[i] {
			return "", false
		}
	}
	return vhost, true
}

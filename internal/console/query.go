package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// location names a queue. It travels in the query, since a browser rewrites
// path segments such as "..", which are fine names for a queue.
type location struct {
	Vhost, Queue string
}

func locationOf(query url.Values) location { return location{query.Get("vhost"), query.Get("name")} }

func (l location) scope() protocol.Scope { return protocol.Scope{Vhost: l.Vhost} }

// Values are the parameters that name the queue.
func (l location) Values() url.Values { return with(nil, "vhost", l.Vhost, "name", l.Queue) }

// URL is the queue's page.
func (l location) URL() string { return link("/queue", l.Values()) }

// with adds pairs of names and values to query, but for those whose value is empty.
func with(query url.Values, pairs ...string) url.Values {
	if query == nil {
		query = url.Values{}
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

func link(path string, query url.Values) string { return path + "?" + query.Encode() }

// count reads an optional whole number above zero; it is 0 if the field is blank.
func count(query url.Values, name string) (int, error) {
	typed := strings.TrimSpace(query.Get(name))
	if typed == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(typed)
	if err != nil || n < 1 {
		return 0, protocol.Errorf(protocol.CodeBadRequest, "%s must be a whole number above zero, not %.40q", name, typed)
	}
	return n, nil
}

package httpapi

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// acrossVhosts are listings that RabbitMQ narrows to the vhosts of a user who is no administrator.
var acrossVhosts = []string{"queues", "queues/detailed", "exchanges", "bindings", "consumers"}

// harmless are the reads that change nothing and hold no secrets. Users, permissions, definitions,
// parameters, policies, shovels, federation links and the configuration are left out on purpose.
var harmless = append(slices.Clip(acrossVhosts),
	"overview", "cluster-name", "version", "vhosts", "nodes", "nodes/*", "nodes/*/memory", "nodes/*/memory/relative",
	"connections", "connections/*", "connections/*/channels", "channels", "channels/*",
	"vhosts/VHOST/connections", "vhosts/VHOST/channels", "consumers/VHOST",
	"queues/VHOST", "queues/VHOST/*", "queues/VHOST/*/bindings",
	"exchanges/VHOST", "exchanges/VHOST/*", "exchanges/VHOST/*/bindings/source", "exchanges/VHOST/*/bindings/destination",
	"bindings/VHOST", "bindings/VHOST/e/*/*/*", "bindings/VHOST/e/*/*/*/*",
	"health/checks/*", "health/checks/port-listener/*", "health/checks/protocol-listener/*", "health/checks/certificate-expiration/*/*",
)

// Harmless reports whether a GET of p is on the allow-list, and names the vhost that it reads, if it is just one.
func (p Path) Harmless() (vhost string, ok bool) {
	for _, shape := range harmless {
		if vhost, ok := p.match(shape); ok {
			return vhost, true
		}
	}
	return "", false
}

// Queue names the one queue that p describes, or is empty.
func (p Path) Queue() string {
	for _, shape := range []string{"queues/*/*", "queues/*/*/bindings"} {
		if _, ok := p.match(shape); ok {
			return p.segments[2]
		}
	}
	return ""
}

var password = regexp.MustCompile(`"password":"(?:[^"\\]|\\.)*"`)

// hidePasswords is needed because RabbitMQ 3.10 shows the password of its TLS key among the listeners in /overview.
func hidePasswords(response []byte) []byte {
	return password.ReplaceAllLiteral(response, []byte(`"password":"(hidden)"`))
}

func (p Path) spansVhosts() bool {
	return slices.ContainsFunc(acrossVhosts, func(shape string) bool { _, ok := p.match(shape); return ok })
}

// checkNarrowable refuses a query whose response could not be narrowed to the caller's vhosts afterwards.
func (p Path) checkNarrowable() error {
	refused := p.query.Has("page")
	for _, columns := range p.query["columns"] {
		refused = refused || !slices.Contains(strings.Split(columns, ","), "vhost")
	}
	if refused {
		return protocol.Errorf(protocol.CodeForbidden, "with the monitoring tag, a listing of all vhosts cannot be paged, nor have columns without vhost").
			WithHint("name the vhost, as in /%s/%%2F", p.segments[0])
	}
	return nil
}

// narrow leaves out the entries of vhosts that the caller lacks, and keeps the others byte for byte.
func narrow(listing []byte, caller Caller) ([]byte, error) {
	var entries []json.RawMessage
	if err := json.Unmarshal(listing, &entries); err != nil {
		return nil, protocol.Errorf(protocol.CodeManagementUnavailable, "the management API's listing is not a JSON array")
	}
	return protocol.JSON.Marshal(slices.DeleteFunc(entries, func(entry json.RawMessage) bool {
		var where struct {
			Vhost string
			Queue struct{ Vhost string } // of a consumer
		}
		return json.Unmarshal(entry, &where) != nil || !caller.SeesAllOf(where.Vhost) && !caller.SeesAllOf(where.Queue.Vhost)
	}))
}

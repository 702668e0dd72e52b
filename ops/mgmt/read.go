package mgmt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// maxListing is room for about a million queues or bindings.
const maxListing = 256 << 20

// errNotFound stays in this package: each caller knows what was missing.
var errNotFound = errors.New("not found")

// resource names a queue, an exchange or a policy.
type resource struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

func (r resource) vhost() string { return r.Vhost }
func (r resource) id() resource  { return r }

// Path escapes and joins the segments of a path below /api.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		// Unlike PathEscape, this leaves no + or other punctuation for a proxy to reinterpret.
		path.WriteString("/" + strings.ReplaceAll(url.QueryEscape(segment), "+", "%20"))
	}
	return path.String()
}

// addressable reports whether the names can stand in a path. RabbitMQ resolves . and ..
// even when they are escaped, so things with those names are looked up in a listing.
func addressable(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "." || name == ".." })
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	response, err := c.Do(ctx, http.MethodGet, path, nil, maxListing)
	if err != nil {
		return value, err
	}
	if hidesVhost(response) {
		return value, vhostForbidden("it has no permissions in that virtual host")
	}
	if response.Status == http.StatusNotFound && path != overviewPath {
		// With a wrong path prefix nothing is found, not even the version.
		_, err := c.major(ctx)
		return value, cmp.Or(err, errNotFound)
	}
	if response.Status != http.StatusOK {
		return value, refusal(response)
	}
	decoder := json.NewDecoder(bytes.NewReader(response.Body))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return value, unavailable("the management API's response is not what RabbitMQ sends: %v", err)
	}
	return value, nil
}

// hidesVhost recognises how RabbitMQ 4.3 refuses a user who has no permissions in a vhost, where
// earlier versions answer 401. For what is really missing, its error is "Object Not Found".
func hidesVhost(response Response) bool {
	var body struct{ Error, Reason string }
	return response.Status == http.StatusNotFound && json.Unmarshal(response.Body, &body) == nil &&
		body.Error == "not_found" && body.Reason == "Not Found"
}

func vhostForbidden(reason string) error {
	return protocol.Errorf(protocol.CodeForbidden, "the management API refused Warrener's user: %s", reason).
		WithHint("give that user permissions in the vhost")
}

func refusal(response Response) error {
	var body struct{ Reason string }
	_ = json.Unmarshal(response.Body, &body) // A proxy's page has no reason.
	switch {
	case response.Status != http.StatusUnauthorized && response.Status != http.StatusForbidden:
		return unavailable("the management API answered with status %d", response.Status)
	case strings.Contains(body.Reason, "virtual host") || strings.Contains(body.Reason, "administrator"):
		return vhostForbidden(body.Reason)
	case body.Reason == "Not management user":
		return causedError{ErrUntagged, unavailable("the management API refused the login, whose user lacks the management tag").
			WithHint("give the user that tag, beside any that it has")}
	}
	return unavailable("the management API refused the login").
		WithHint("check the login in WARRENER_MANAGEMENT_URL, or else in WARRENER_AMQP_URL, and that the user has the management tag")
}

// list gives everything of a kind in vhost, or in all vhosts if that is empty. A missing vhost has nothing.
func list[T interface{ vhost() string }](ctx context.Context, c *Client, kind, vhost, query string) ([]T, error) {
	path := Path(kind)
	if addressable(vhost) {
		path = Path(kind, vhost)
	}
	items, err := get[[]T](ctx, c, path+query)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return slices.DeleteFunc(items, func(item T) bool { return vhost != "" && item.vhost() != vhost }), err
}

type named interface {
	vhost() string
	id() resource
}

// find gives one thing of a kind, or errNotFound.
func find[T named](ctx context.Context, c *Client, kind string, id resource, query string) (T, error) {
	if addressable(id.Vhost, id.Name) {
		return get[T](ctx, c, Path(kind, id.Vhost, id.Name)+query)
	}
	return findInList[T](ctx, c, kind, id, query)
}

func findInList[T named](ctx context.Context, c *Client, kind string, id resource, query string) (T, error) {
	items, err := list[T](ctx, c, kind, id.Vhost, query)
	if i := slices.IndexFunc(items, func(item T) bool { return item.id() == id }); i >= 0 {
		return items[i], nil
	}
	if err == nil {
		err = errNotFound
	}
	return *new(T), err
}

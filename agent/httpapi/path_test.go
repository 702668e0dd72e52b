package httpapi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/protocol"
)

func TestPathsAsPeopleTypeThemHaveOneForm(t *testing.T) {
	for raw, want := range map[string]string{
		"overview":                    "/overview",
		" /api/overview/\r\n":         "/overview",
		"/%6Fverview":                 "/overview",
		"/queues/%2f/a b+c#d":         "/queues/%2F/a%20b%2Bc%23d",
		"/queues/%2F/größe.dlq":       "/queues/%2F/gr%C3%B6%C3%9Fe.dlq",
		"/queues/%2F/%252E%252E":      "/queues/%2F/%252E%252E",
		"/queues?page=1&name=a b#/..": "/queues?name=a+b%23%2F..&page=1",
	} {
		if path, err := httpapi.ParsePath(raw); err != nil || path.String() != want {
			t.Errorf("%q: got %q, %v; want %q", raw, path, err, want)
		}
	}
}

func TestAPathThatCouldResolveElsewhereIsRefused(t *testing.T) {
	for _, raw := range []string{
		"", "/", "/..", "/queues/../users", "/queues/%2E%2e/users", "/queues/.%2E/users", "/queues/./x", "/queues/..%2Fusers",
		`/queues/..\users`, "/queues/%2F..%5Cusers", "//localhost/overview", "http://localhost/overview", "/queues//x", "/queues/%", "/queues?%",
	} {
		if _, err := httpapi.ParsePath(raw); !errors.Is(err, protocol.CodeBadRequest) {
			t.Errorf("%q: %v", raw, err)
		}
	}
	if _, err := httpapi.ParsePath("/" + strings.Repeat("a", 8000)); !errors.Is(err, protocol.CodeTooLarge) {
		t.Errorf("a long path: %v", err)
	}
}

func TestTheAllowListHoldsNoSecrets(t *testing.T) {
	for _, raw := range []string{
		"/users", "/%75sers/guest", "/api/users", "/definitions", "/definitions/%2F", "/all-configuration", "/parameters", "/global-parameters",
		"/policies", "/permissions", "/vhosts/%2F/permissions", "/shovels", "/federation-links", "/config/effective",
		"/aliveness-test/%2F", "/users?/overview", "/overview%2Fx", "/whoami",
	} {
		path, err := httpapi.ParsePath(raw)
		if _, harmless := path.Harmless(); err != nil || harmless {
			t.Errorf("%q: on the list: %v, %v", raw, harmless, err)
		}
	}
}

func TestALoggedPathHoldsNoPassword(t *testing.T) {
	for _, raw := range []string{"/auth/hash_password/secret", "/auth/hash_password/secret%", "/overview?token=secret"} {
		if got := httpapi.Loggable(raw); strings.Contains(got, "secret") {
			t.Errorf("%q is logged as %q", raw, got)
		}
	}
}

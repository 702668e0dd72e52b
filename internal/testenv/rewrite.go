package testenv

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
)

// RewrittenAPI serves the real management API with a text replaced in every response, and returns
// its URL. It stands in for a version or a plugin that the test broker lacks.
func (e *Env) RewrittenAPI(text, replacement string) string {
	e.t.Helper()
	address := parseURL(e.t, e.ManagementURL)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := httptest.NewRecorder()
		proxy.ServeHTTP(response, r)
		w.WriteHeader(response.Code)
		_, _ = io.WriteString(w, strings.ReplaceAll(response.Body.String(), text, replacement))
	}))
	e.t.Cleanup(server.Close)
	rewritten := parseURL(e.t, server.URL)
	rewritten.User = address.User
	return rewritten.String()
}

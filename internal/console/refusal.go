package console

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// refusal is a page for a request that reaches none of the console's own. It tells nothing of the login or the broker.
type refusal struct {
	status        int
	Heading, Text string
	// AsksForAddress adds a field for the address that has the token.
	AsksForAddress bool
	// LeadsOn adds a link to the first page.
	LeadsOn bool
}

var (
	wrongHost = refusal{status: http.StatusForbidden, Heading: "Not under this name",
		Text: "The console does not answer to this host name. Open the address that it printed when it started."}
	otherOrigin = refusal{status: http.StatusForbidden, Heading: "Not from another site",
		Text: "The console follows no links and takes no requests from other sites. Nothing was changed.", LeadsOn: true}
	noToken = refusal{status: http.StatusUnauthorized, Heading: "The console needs its current address",
		Text: "Paste the address that “warrener console” printed. It is new at each start, so a page that was open before a restart needs it too.", AsksForAddress: true}
	notOpened = refusal{status: http.StatusForbidden, Heading: "Not opened yet", Text: "A queue is read only when its page is opened.", LeadsOn: true}
	noPage    = refusal{status: http.StatusNotFound, Heading: "No such page", Text: "The console has no page at this address.", LeadsOn: true}
	notAPage  = refusal{status: http.StatusMethodNotAllowed, Heading: "This address belongs to a button",
		Text: "Opening it does nothing, so that no link can change a queue.", LeadsOn: true}
)

// refusalParts has the style sheet within the page, since a browser that is refused cannot fetch it either.
var refusalParts = sync.OnceValue(func() (parts struct {
	page   *template.Template
	style  template.CSS
	policy string
}) {
	style, _ := files.ReadFile("static/console.css") // it is embedded
	style = []byte(strings.ReplaceAll(string(style), "\r\n", "\n"))
	sum := sha256.Sum256(style)
	parts.page, parts.style = template.Must(template.ParseFS(files, "templates/refusal.html")), template.CSS(style)
	parts.policy = strings.Replace(contentPolicy, "style-src 'self'", "style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'", 1)
	return parts
})

func (f refusal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The form leads back to the page that was asked for, unless that was no page but a change.
	back := &url.URL{Path: "/"}
	if r.Method == http.MethodGet {
		back = withoutToken(r.URL)
	}
	parts := refusalParts()
	w.Header().Set("Content-Security-Policy", parts.policy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(f.status)
	_ = parts.page.Execute(w, struct { // it fails only if the browser has left
		refusal
		Style template.CSS
		Back  *url.URL
	}{f, parts.style, back})
}

// orRefusal answers with a page where mux would answer with bare text.
func orRefusal(mux *http.ServeMux) http.Handler {
	routes := func(method string, r *http.Request) bool {
		_, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
		return pattern != ""
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case routes(r.Method, r):
			mux.ServeHTTP(w, r)
		case routes(http.MethodPost, r):
			w.Header().Set("Allow", http.MethodPost)
			notAPage.ServeHTTP(w, r)
		default:
			noPage.ServeHTTP(w, r)
		}
	})
}

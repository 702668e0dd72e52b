package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// gate lets in only the browser that was given the token, and only for the console's own pages.
type gate struct {
	next     http.Handler
	token    string
	host     string
	port     string
	wildcard bool // it listens on every address of the machine
}

func newGate(listen string, bound *net.TCPAddr, next http.Handler) *gate {
	g := &gate{next: next, token: rand.Text(), port: strconv.Itoa(bound.Port), wildcard: bound.IP.IsUnspecified()}
	g.host = hostname(listen)
	if g.wildcard {
		g.host = "localhost"
	}
	return g
}

func (g *gate) entrance() string {
	return "http://" + net.JoinHostPort(g.host, g.port) + "/?token=" + g.token
}

// cookieName has the port in it because browsers share cookies between the ports of a host.
func (g *gate) cookieName() string { return "warrener_" + g.port }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // with no-referrer, our own forms would send Origin: null
	header.Set("Cache-Control", "no-store")      // pages hold message bodies

	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case !g.answersTo(hostname(r.Host)):
		wrongHost.ServeHTTP(w, r)
	case origin != "" && origin != "http://"+r.Host:
		otherOrigin.ServeHTTP(w, r)
	case r.Method == http.MethodGet && g.isToken(tokenIn(r.URL.Query().Get("token"))):
		g.admit(w, r)
	case !g.hasCookie(r):
		noToken.ServeHTTP(w, r)
	// A page on another port of this host counts as the same site, so its links and images get the cookie.
	case site == "same-site" || site == "cross-site":
		otherOrigin.ServeHTTP(w, r)
	default:
		g.next.ServeHTTP(w, r)
	}
}

// answersTo refuses any name that someone else's DNS could point here. Any port will do, for a tunnel's sake.
func (g *gate) answersTo(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, g.host) || strings.EqualFold(host, "localhost") ||
		err == nil && (address.IsLoopback() || g.wildcard)
}

func (g *gate) isToken(candidate string) bool {
	return subtle.ConstantTimeCompare([]byte(candidate), []byte(g.token)) == 1
}

func (g *gate) hasCookie(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookieName())
	return err == nil && g.isToken(cookie.Value)
}

// admit moves the token from the address into a cookie.
func (g *gate) admit(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: g.cookieName(), Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
	http.Redirect(w, r, withoutToken(r.URL).String(), http.StatusSeeOther)
}

// tokenIn takes a token, or a whole address that someone has pasted in its place.
func tokenIn(pasted string) string {
	return strings.TrimSpace(pasted[strings.LastIndex(pasted, "=")+1:])
}

func withoutToken(address *url.URL) *url.URL {
	query := address.Query()
	query.Del("token")
	// Two leading slashes would name another host.
	return &url.URL{Path: "/" + strings.TrimLeft(address.Path, "/"), RawQuery: query.Encode()}
}

func hostname(hostport string) string { return (&url.URL{Host: hostport}).Hostname() }

// onlyWhenAsked guards a page that reads a queue from requests that nobody may
// ever look at: HEAD, and a browser's prefetch or preview. On a status other
// than 200 the browser asks again once the link is followed.
func onlyWhenAsked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		purpose := r.Header.Get("Sec-Purpose") + r.Header.Get("Purpose") + r.Header.Get("X-Purpose") + r.Header.Get("X-Moz")
		if purpose != "" || r.Method == http.MethodHead {
			notOpened.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

package console

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

//go:embed static templates
var files embed.FS

// parse joins one page's templates with the layout. It runs at first use, so that other verbs start no slower.
func parse(names ...string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		paths := []string{"templates/layout.html"}
		for _, name := range names {
			paths = append(paths, "templates/"+name)
		}
		return template.Must(template.New("layout.html").Funcs(formats).Option("missingkey=zero").ParseFS(files, paths...))
	})
}

// view is a page that is ready to be written.
type view struct {
	template func() *template.Template
	data     any
	failure  *protocol.Error // decides the status
	redirect string          // if set, the browser is sent there instead
}

var errorTemplate = parse("error.html")

type errorPage struct {
	Failure *protocol.Error
	Retry   string // empty if following a link could not repeat the request
}

// Heading says what kind of failure it is.
func (p errorPage) Heading() string {
	switch statusOf(p.Failure) {
	case http.StatusNotFound:
		return "Not found"
	case http.StatusUnauthorized, http.StatusForbidden:
		return "Your login may not do that"
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return "That cannot be done right now"
	}
	return "That did not work"
}

func errorView(err error, retry string) view {
	failure := protocol.AsError(err)
	return view{template: errorTemplate, data: errorPage{failure, retry}, failure: failure}
}

// page makes a handler of a function from a request's parameters to a view.
func (c *console) page(show func(context.Context, url.Values) (view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			c.render(w, r, errorView(protocol.Errorf(protocol.CodeBadRequest, "the address or the form is malformed: %v", err), ""))
			return
		}
		retry := ""
		if r.Method != http.MethodPost {
			r.Form.Del(fieldForce)
			r.Form.Del(fieldRotate)
			retry = r.URL.RequestURI()
		}
		switch v, err := show(r.Context(), r.Form); {
		case err != nil:
			c.render(w, r, errorView(err, retry))
		case v.redirect != "":
			http.Redirect(w, r, v.redirect, http.StatusSeeOther)
		default:
			c.render(w, r, v)
		}
	})
}

func (c *console) render(w http.ResponseWriter, r *http.Request, v view) {
	var page bytes.Buffer
	err := v.template().Execute(&page, struct {
		Page   any
		Login  string
		Direct bool
		Part   string
	}{v.data, c.client.User() + "@" + c.client.Broker(), !c.client.UsesAgent(), partOf(r.URL.Path)})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(statusOf(v.failure))
	_, _ = page.WriteTo(w) // it fails only if the browser has left
}

// partOf names the entry of the navigation that a page belongs to.
func partOf(path string) string {
	for _, part := range []string{"job", "trash", "rule"} {
		if strings.HasPrefix(path, "/"+part) {
			return part
		}
	}
	return "queue"
}

func statusOf(failure *protocol.Error) int {
	switch {
	case failure == nil:
		return http.StatusOK
	case failure.Code == client.CodeNoAgent, failure.Code == client.CodeNoReply:
		return http.StatusServiceUnavailable
	}
	return failure.Code.Status()
}

// failureOf is err for a page that shows it among its other content.
func failureOf(err error) *protocol.Error {
	if err == nil {
		return nil
	}
	return protocol.AsError(err)
}

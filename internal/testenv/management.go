package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// User is a broker account with permissions in one Env.
type User struct {
	Name, Password         string
	AMQPURL, ManagementURL string
}

// API calls the management API as the administrator and returns the reply, which must be a success.
// The path may leave out the leading /api/. A body other than nil is sent as JSON.
func (e *Env) API(method, path string, body any) []byte {
	e.t.Helper()
	reply, err := e.request(method, path, body)
	must(e.t, err, method+" "+path)
	return reply
}

// QueuesContaining gives the names of the vhost's queues that have part in them.
func (e *Env) QueuesContaining(part string) (names []string) {
	e.t.Helper()
	var queues []struct{ Name string }
	must(e.t, json.Unmarshal(e.API(http.MethodGet, "queues/"+e.Vhost+"?columns=name", nil), &queues), "list the queues")
	for _, queue := range queues {
		if strings.Contains(queue.Name, part) {
			names = append(names, queue.Name)
		}
	}
	return names
}

// Policy sets a policy on the queues whose names match pattern.
func (e *Env) Policy(name, pattern string, definition map[string]any) {
	e.t.Helper()
	e.putPolicy("policies", name, pattern, definition)
}

// OperatorPolicy sets an operator policy on the queues whose names match pattern.
func (e *Env) OperatorPolicy(name, pattern string, definition map[string]any) {
	e.t.Helper()
	e.putPolicy("operator-policies", name, pattern, definition)
}

func (e *Env) putPolicy(kind, name, pattern string, definition map[string]any) {
	e.t.Helper()
	e.API(http.MethodPut, kind+"/"+e.Vhost+"/"+url.PathEscape(name),
		map[string]any{"pattern": pattern, "definition": definition, "apply-to": "queues"})
}

// NewUser makes an account with comma-separated tags and the three permission patterns.
func (e *Env) NewUser(tags, configure, write, read string) User {
	e.t.Helper()
	name, password := e.Name(e.Vhost+"-user"), rand.Text()
	e.API(http.MethodPut, "users/"+name, map[string]string{"password": password, "tags": tags})
	e.t.Cleanup(func() { _, _ = e.request(http.MethodDelete, "users/"+name, nil) })
	e.Permit(name, configure, write, read)
	login := func(raw string) string {
		address := parseURL(e.t, raw)
		address.User = url.UserPassword(name, password)
		return address.String()
	}
	return User{Name: name, Password: password, AMQPURL: login(e.AMQPURL), ManagementURL: login(e.ManagementURL)}
}

// Permit replaces a user's permissions in this virtual host.
func (e *Env) Permit(user, configure, write, read string) {
	e.t.Helper()
	e.API(http.MethodPut, "permissions/"+e.Vhost+"/"+url.PathEscape(user),
		map[string]string{"configure": configure, "write": write, "read": read})
}

func (e *Env) request(method, path string, body any) ([]byte, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	// Not the test's context: clean-up runs after that is cancelled.
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	path = strings.TrimPrefix(strings.TrimPrefix(path, "/"), "api/")
	request, err := http.NewRequestWithContext(ctx, method, e.ManagementURL+"/api/"+path, &content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // An idle connection would show up as a leaked goroutine.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, err
}

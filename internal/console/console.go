// Package console serves Warrener's web pages.
//
// It is a client of the agent under its user's login, so it adds no rights. It
// keeps no state, reads a queue only for a page that someone opened, and
// changes one only on a POST.
package console

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

type console struct {
	agent *client.Client
	names protocol.Names
	login string // user@host:port, so that nobody mistakes one broker for another
}

// Run serves the console on listen until ctx ends. It prints the address to
// open, token included, on stdout.
func Run(ctx context.Context, config client.Config, listen string, stdout io.Writer) error {
	c, err := connect(ctx, config)
	if err != nil {
		return err
	}
	defer c.agent.Close()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "cannot serve the console: %v", err).
			WithHint("give --listen a free address, such as 127.0.0.1:8790")
	}
	gate := newGate(listen, listener.Addr().(*net.TCPAddr), c.routes())
	server := &http.Server{Handler: gate, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer func() { _ = server.Close() }() // jobs run in the agent, so no request is worth waiting for

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	if _, err := fmt.Fprintln(stdout, gate.entrance()); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func connect(ctx context.Context, config client.Config) (*console, error) {
	agent, err := client.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	settings := broker.Settings{AmqpURL: config.URL, Name: config.Name}
	names, _ := settings.Names() // Dial has checked both
	dialer, _ := settings.Dialer()
	uri := dialer.URI()
	return &console{agent: agent, names: names, login: fmt.Sprintf("%s@%s:%d", uri.Username, uri.Host, uri.Port)}, nil
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", c.page(c.showQueues))
	mux.Handle("GET /queue", onlyWhenAsked(c.page(c.showQueue)))
	mux.Handle("GET /choose", c.page(c.showChoices))
	mux.Handle("GET /preview", onlyWhenAsked(c.page(c.showPreview)))
	mux.HandleFunc("POST /confirm", c.confirm)
	mux.Handle("GET /jobs", c.page(c.showJobs))
	mux.Handle("GET /job", c.page(c.showJob))
	mux.HandleFunc("POST /cancel", c.cancel)
	return mux
}

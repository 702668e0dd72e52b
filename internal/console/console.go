// Package console serves Warrener's web pages.
//
// It works through a client under its user's login, so it adds no rights. It
// reads a queue once, when someone opens it, answers every question from that
// reading, and changes a queue only on a POST.
package console

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/doctor"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

type console struct {
	client   *client.Client
	readings readings
	changes  changes
	warnings *warnings
	// previewing is how far the dry run under way has got. It is nil while there is none.
	previewing atomic.Pointer[previewProgress]
}

// Run serves the console on listen until ctx ends. Once it listens, it calls ready with the address to
// open, token included. The caller closes the client afterwards.
// site gives the warnings about queues. If it is nil there are none.
func Run(ctx context.Context, connected *client.Client, site *doctor.Site, listen string, ready func(address string)) error {
	setup, err := reading.LoadSetup()
	if err != nil {
		return err
	}
	c := &console{client: connected, warnings: newWarnings(site)}
	c.readings.sources = sources{connected, setup, c.warnings}
	defer c.readings.close()
	defer c.warnings.close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "cannot serve the console: %v", err).
			WithHint("give --listen a free address, such as 127.0.0.1:8790")
	}
	gate := newGate(listen, listener.Addr().(*net.TCPAddr), c.routes())
	server := &http.Server{Handler: gate, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer func() { _ = server.Close() }() // a job outlives the request that started it, so no request is worth waiting for

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready(gate.entrance())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", c.page(c.showQueues))
	mux.Handle("GET /queue", onlyWhenAsked(c.page(c.showQueue)))
	mux.Handle("POST /queue", c.page(c.readAgain))
	mux.Handle("GET /status", c.page(c.showStatus))
	mux.Handle("GET /message", c.page(c.showMessage))
	mux.HandleFunc("GET /download", c.download)
	mux.Handle("GET /change", onlyWhenAsked(c.page(c.begin)))
	mux.Handle("GET /options", c.page(c.showOptions))
	mux.Handle("POST /options", c.page(c.backToOptions))
	mux.Handle("GET /preview", c.page(c.showPreview))
	mux.Handle("POST /preview", c.page(c.runPreview))
	mux.HandleFunc("GET /preview/progress", c.showPreviewProgress)
	mux.Handle("POST /confirm", c.page(c.confirm))
	mux.Handle("GET /jobs", c.page(c.showJobs))
	mux.Handle("GET /job", c.page(c.showJob))
	mux.Handle("POST /cancel", c.page(c.cancel))
	mux.Handle("POST /undo", c.page(c.undo))
	mux.Handle("GET /trash", c.page(c.showTrash))
	mux.Handle("GET /trash/messages", onlyWhenAsked(c.page(c.showTrashed)))
	mux.Handle("GET /trash/empty", c.page(c.askToEmpty))
	mux.Handle("POST /trash/empty", c.page(c.emptyTrash))
	mux.Handle("GET /rules", c.page(c.showRules))
	mux.Handle("POST /rules/pause", c.page(c.pauseRule))
	mux.Handle("POST /rules/resume", c.page(c.resumeRule))
	return orRefusal(mux)
}

package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const httpTimeout = 30 * time.Second

func listen(config Config) (net.Listener, error) {
	var certificates []tls.Certificate
	if config.HTTPCertFile != "" || config.HTTPKeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(config.HTTPCertFile, config.HTTPKeyFile)
		if err != nil {
			return nil, fmt.Errorf("WARRENER_HTTP_CERT_FILE and WARRENER_HTTP_KEY_FILE: %w", err)
		}
		certificates = append(certificates, certificate)
	}
	if _, _, err := net.SplitHostPort(config.HTTPAddr); err != nil || strings.Contains(config.HTTPAddr, "@") {
		return nil, errors.New("WARRENER_HTTP_ADDR must be a host and a port, such as 127.0.0.1:8781")
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", config.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("WARRENER_HTTP_ADDR: %w", err)
	}
	if certificates != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12})
	}
	return listener, nil
}

func (a *Agent) serveHTTP(ctx context.Context) {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	routes.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.whyNotReady(); err != nil {
			http.Error(w, "not ready: "+withHint(err), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{
		Handler: routes, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout,
		ErrorLog: slog.NewLogLogger(a.parts.Log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(a.listener); !errors.Is(err, http.ErrServerClosed) {
		a.parts.Log.Error("the HTTP server failed", "error", err)
	}
}

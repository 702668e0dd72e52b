// Command warrener is the agent (warrener serve) and its command-line client.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/cli"
)

func main() {
	// A move or an export keeps only a window of messages alive, and would pay for a garbage collection
	// every few hundred. This block puts those off. It is never touched, and so takes no real memory.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		<-signals
		stop()
		os.Exit(128 + int((<-signals).(syscall.Signal))) // a second signal does not wait
	}()
	os.Exit(cli.Main(ctx, os.Args[1:], cli.Options{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Serve:         func(ctx context.Context) error { return agent.Serve(ctx, os.Stderr) },
		ServeSettings: &agent.Config{},
	}))
}

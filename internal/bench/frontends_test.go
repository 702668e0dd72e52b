//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
)

// runCLI runs the binary from start to exit.
func (r *rig) runCLI(args ...string) error {
	if output, err := r.command(args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args, err, output)
	}
	return nil
}

func cli(args ...string) contender {
	return named("CLI "+args[0], func(r *rig) {
		if r.messages > 0 {
			r.fill()
		}
		r.startAgent()
		r.timeCalls(func() error { return r.runCLI(args...) })
	})
}

// cliWalk is walk for a verb.
func cliWalk(left, arrived float64, args ...string) contender {
	return walk("CLI "+args[0], left, arrived, func(r *rig) { r.must(r.runCLI(args...)) })
}

var cliExport = named("CLI export", func(r *rig) {
	file := filepath.Join(r.t.TempDir(), "messages.jsonl")
	r.fill()
	r.startAgent()
	r.timeAll(func() { r.must(r.runCLI("export", source, file)) })
	content, err := os.ReadFile(file)
	r.must(err)
	r.must(equal("messages", bytes.Count(content, []byte(`"checksum"`)), r.messages))
	r.want(r.messages, 0)
})

var cliImport = named("CLI import", func(r *rig) {
	file := filepath.Join(r.t.TempDir(), "messages.jsonl")
	r.fill()
	r.startAgent()
	r.must(r.runCLI("export", source, file))
	r.timeAll(func() { r.must(r.runCLI("import", target, file)) })
	r.want(r.messages, r.messages)
})

// browse starts a console and returns a way to load its pages.
func (r *rig) browse() (open func(path string) error) {
	r.startAgent()
	jar, err := cookiejar.New(nil)
	r.must(err)
	browser, entrance := &http.Client{Jar: jar}, r.startConsole()
	_, err = r.fetch(browser, http.MethodGet, entrance, "")
	r.must(err)
	root, _, _ := strings.Cut(entrance, "/?")
	return func(path string) error {
		_, err := r.fetch(browser, http.MethodGet, root+path, "")
		return err
	}
}

var consoleQueues = named("Console, first page", func(r *rig) {
	open := r.browse()
	r.timeCalls(func() error { return open("/") })
})

var consoleQueue = named("Console, a queue's page", func(r *rig) {
	r.fill()
	open := r.browse()
	r.timeAll(func() { r.must(open("/queue?vhost=" + r.env.Vhost + "&name=" + source)) })
	r.want(r.messages, 0)
})

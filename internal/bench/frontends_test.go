//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"

	"github.com/warrener/warrener/protocol"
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

var (
	cliSummary                 = cliWalk(1, 0, "summary", source)
	cliExport, cliImport       = exportAndImport("", "--agent")
	directExport, directImport = exportAndImport(", no agent", "--direct")
)

var directMove = named("CLI move, no agent", func(r *rig) {
	r.fill()
	r.timeAll(func() { r.must(r.runCLI("move", source, "--all", "--to-queue", target, "--yes", "--direct")) })
	r.want(0, r.messages)
})

// exported fills the source and saves it.
func (r *rig) exported() (file string) {
	file = filepath.Join(r.t.TempDir(), "messages.jsonl")
	r.fill()
	r.must(r.runCLI("export", source, file, "--direct"))
	return file
}

func exportAndImport(suffix, way string) (exporting, importing contender) {
	exporting = named("CLI export"+suffix, func(r *rig) {
		file := filepath.Join(r.t.TempDir(), "messages.jsonl")
		r.fill()
		r.startAgent()
		r.timeAll(func() { r.must(r.runCLI("export", source, file, way)) })
		content, err := os.ReadFile(file)
		r.must(err)
		r.must(equal("messages", bytes.Count(content, []byte(`"checksum"`)), r.messages))
		r.want(r.messages, 0)
	})
	importing = named("CLI import"+suffix, func(r *rig) {
		file := r.exported()
		r.startAgent()
		r.timeAll(func() { r.must(r.runCLI("import", target, file, way)) })
		r.want(r.messages, r.messages)
	})
	return exporting, importing
}

var fileSummary = named("CLI summary of a file", func(r *rig) {
	file := r.exported()
	var summary protocol.SummaryResult
	r.timeAll(func() {
		output, err := r.command("summary", "--file", file, "--json").Output()
		r.must(cmp.Or(err, json.Unmarshal(output, &summary)))
	})
	r.must(equal("matches", summary.Matched, r.messages))
})

// browse starts a console and returns a way to load its pages.
func (r *rig) browse() (open func(path string) []byte) {
	r.startAgent()
	jar, err := cookiejar.New(nil)
	r.must(err)
	browser, entrance := &http.Client{Jar: jar}, r.startConsole()
	_, err = r.fetch(browser, http.MethodGet, entrance, "")
	r.must(err)
	root, _, _ := strings.Cut(entrance, "/?")
	return func(path string) []byte {
		page, err := r.fetch(browser, http.MethodGet, root+path, "")
		r.must(err)
		return page
	}
}

var consoleQueues = named("Console, first page", func(r *rig) {
	open := r.browse()
	r.measure(func() int {
		const loads = 50
		for range loads {
			open("/")
		}
		return loads
	})
})

// readInConsole opens the source's page, and waits until that shows messages in place of a progress bar.
func (r *rig) readInConsole(open func(path string) []byte) (path string) {
	path = "/queue?vhost=" + r.env.Vhost + "&name=" + source
	for loading := true; loading; {
		loading = bytes.Contains(open(path), []byte("data-reading"))
	}
	return path
}

var consoleReading = named("Console, first reading", func(r *rig) {
	r.fill()
	open := r.browse()
	r.timeAll(func() { r.readInConsole(open) })
	r.want(r.messages, 0)
})

// consoleSearch asks what the console has not been asked before, and so has to go through every message.
var consoleSearch = named("Console, a new search", func(r *rig) {
	r.fill()
	open := r.browse()
	path := r.readInConsole(open)
	r.awaitQuiet()
	var page []byte
	r.timeAll(func() { page = open(path + "&q=4711") })
	if !bytes.Contains(page, []byte("4711")) || bytes.Contains(page, []byte("data-reading")) {
		r.t.Fatal("the page does not answer the search")
	}
	r.want(r.messages, 0)
})

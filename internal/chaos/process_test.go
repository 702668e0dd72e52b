package chaos

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// process is `warrener serve`. It is killed when its test ends.
type process struct {
	t       *testing.T
	command *exec.Cmd
	logFile string
	address string
	wait    func() error
}

func startProcess(t *testing.T, settings []string) *process {
	log, err := os.CreateTemp(t.TempDir(), "agent")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command := exec.CommandContext(t.Context(), agenttest.Binary(t), "serve")
	command.Env, command.Stderr = append([]string{"WARRENER_HTTP_ADDR=127.0.0.1:0"}, settings...), log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, command: command, logFile: log.Name(), wait: sync.OnceValue(command.Wait)}
	t.Cleanup(func() {
		_ = p.wait()
		if t.Failed() {
			log := p.log()
			t.Logf("the end of the agent's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	var starting struct{ HTTP string }
	if err := json.Unmarshal([]byte(p.awaitLog("starting")), &starting); err != nil {
		t.Fatal(err)
	}
	p.address = starting.HTTP
	return p
}

func (p *process) signal(signal os.Signal) {
	if err := p.command.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) log() string {
	content, err := os.ReadFile(p.logFile)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(content)
}

// awaitLog returns the first line with that message.
func (p *process) awaitLog(message string) (line string) {
	testenv.Eventually(p.t, "the agent to log "+message, func() bool {
		for line = range strings.Lines(p.log()) {
			if strings.Contains(line, `"msg":"`+message+`"`) {
				return true
			}
		}
		return false
	})
	return line
}

func (p *process) awaitReady() {
	testenv.Eventually(p.t, "the agent to be ready", func() bool { return p.get("/-/ready") == "ready\n" })
}

func (p *process) metric(series string) int {
	_, rest, _ := strings.Cut(p.get("/metrics"), "\n"+series+" ")
	var value float64
	if _, err := fmt.Sscan(rest, &value); err != nil {
		p.t.Fatalf("read %s: %v", series, err)
	}
	return int(value)
}

func (p *process) get(path string) string {
	request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.address+path, nil)
	request.Close = true // an idle connection would count as the agent's goroutine
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatalf("the agent has died: %v", err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

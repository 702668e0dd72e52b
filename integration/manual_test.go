package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"go.yaml.in/yaml/v3"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// TestManual runs the commands of each page from top to bottom, as a reader at a terminal would, and compares what they print
// with what the page shows. With -v it logs what they print.
func TestManual(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			t.Parallel()
			checkLinks(t, p)
			checkInlineCommands(t, p)
			for _, b := range p.blocks {
				checkBlock(t, p, b)
			}
			if slices.ContainsFunc(p.blocks, func(b block) bool { return b.isProgram() && runnable(b) != "" }) {
				runPage(t, p)
			}
		})
	}
}

func TestManualsLinksHoldInThePagesForDevelopers(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"../CONTRIBUTING.md", "../CHANGELOG.md", "../examples/README.md"} {
		checkLinks(t, readPage(t, path))
	}
}

func TestManualsExceptionsAreInUseAndNameRealTests(t *testing.T) {
	t.Parallel()
	used := map[string]bool{}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			for _, line := range commands(b.code) {
				used[excused(line)] = true
			}
		}
	}
	var tests []string
	check(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			tests = append(tests, find(`(?m)^func (Test\w+)`, read(t, path))...)
		}
		return err
	}))
	for _, row := range notRun {
		if !slices.ContainsFunc(row.prefixes, func(prefix string) bool { return used[prefix] }) {
			t.Errorf("no page has %q any more, so remove its row", row.prefixes)
		}
		if row.reason == "" || row.coveredBy != "" && !slices.Contains(tests, row.coveredBy) {
			t.Errorf("%q lacks a reason, or there is no test %s", row.prefixes, row.coveredBy)
		}
	}
}

func checkLinks(t *testing.T, p page) {
	for _, link := range p.links {
		if strings.Contains(link, "://") {
			continue
		}
		file, anchor, _ := strings.Cut(link, "#")
		target := filepath.Join(filepath.Dir(p.path), cmp.Or(file, filepath.Base(p.path)))
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s links to %s, which does not exist", p.path, link)
		} else if anchor != "" && !readPage(t, target).anchors[anchor] {
			t.Errorf("%s links to %s, which has no such heading", p.path, link)
		}
	}
}

// checkInlineCommands checks the verbs and flags of the commands that sentences mention, which have placeholders and cannot be run.
func checkInlineCommands(t *testing.T, p page) {
	helps := map[string]string{}
	for _, span := range p.spans {
		for _, verb := range find(`^warrener ((?:(?:jobs|ship|rules|trash|config) )?[a-z]+)`, span) {
			if helps[verb] == "" {
				helps[verb] = run(t, nil, agenttest.Binary(t), append(strings.Fields(verb), "--help")...)
			}
			for _, flag := range find(` (--[a-z-]+)`, span) {
				if !slices.Contains(find(`(--[a-z-]+)`, helps[verb]), flag) {
					t.Errorf("%s: `%s` has a flag that the verb lacks, %s", p.path, span, flag)
				}
			}
		}
	}
}

var commandInText = regexp.MustCompile(`(?m)^(\$ |warrener |rabbitmqctl )`)

// checkBlock checks a block that is no program, and fails if it holds commands that nothing would run.
func checkBlock(t *testing.T, p page, b block) {
	switch b.language {
	case "sh", "python":
	case "yaml":
		if isConfiguration(t, b.code) {
			file := write(t, "config.yaml", b.code)
			for _, descriptors := range find(`(\w+\.binpb)`, b.code) {
				writeDescriptorSet(t, filepath.Join(filepath.Dir(file), descriptors))
			}
			run(t, nil, agenttest.Binary(t), "config", "check", file)
		}
	case "text", "json", "cel", "go", "ini", "mermaid", "promql":
		if commandInText.MatchString(b.code) {
			t.Errorf("%s:%d: nothing runs this command; put it in a block labelled sh, and its output directly after", p.path, b.line)
		}
	default:
		t.Errorf("%s:%d: nothing runs or checks this block; label it sh, or text", p.path, b.line)
	}
}

// isConfiguration tells Warrener's own YAML from that of Kubernetes or Prometheus.
func isConfiguration(t *testing.T, code string) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	check(t, json.Unmarshal([]byte(read(t, "../docs/config.schema.json")), &schema))
	var keys map[string]yaml.Node
	check(t, yaml.Unmarshal([]byte(code), &keys))
	for key := range keys {
		if schema.Properties[key] != nil {
			return true
		}
	}
	return false
}

// writeDescriptorSet writes what protoc makes of an empty file called a.proto.
func writeDescriptorSet(t *testing.T, path string) {
	check(t, os.WriteFile(path, []byte("\n\t\n\aa.proto"), 0o600))
}

// runnable returns the shell that stands for a program.
func runnable(b block) string {
	if b.language == "python" {
		return python + " <<'PYTHON'\n" + b.code + "PYTHON\n"
	}
	code := strings.Join(slices.DeleteFunc(commands(b.code), func(line string) bool { return excused(line) != "" }), "")
	// The function warrener in manual.sh puts a server in the background, once it is ready.
	code = regexp.MustCompile(`(?m)(warrener (serve|console).*) &( +#.*)?$`).ReplaceAllString(code, "$1")
	if status := b.marks["exit"]; status != "" {
		return fmt.Sprintf("set +e\n(set -e\n%s)\nstatus=$?\nset -e\necho \"exit $status\"\n[[ $status == %s ]]\n", code, status)
	}
	return code
}

// blockStart and a line number are printed before each block.
const blockStart = "== the block at line "

func runPage(t *testing.T, p page) {
	broker := newReadersBroker(t)
	if seed := seeds[filepath.Base(p.path)]; seed != nil {
		seed(broker.env)
	}
	withStaging := strings.Contains(read(t, p.path), "broker staging")
	var script strings.Builder
	script.WriteString(read(t, "testdata/manual.sh"))
	var ran []block
	for _, b := range p.blocks {
		_, isTheFile := b.marks["config"]
		version, _ := strconv.Atoi(b.marks["rabbitmq"]) // without the mark, 0
		if isTheFile {
			fmt.Fprintf(&script, "cp %q \"$WARRENER_CONFIG_FILE\"\n", write(t, "config.yaml", broker.configuration(b.code, withStaging)))
		} else if b.isProgram() && broker.env.Major() >= version {
			fmt.Fprintf(&script, "echo '%s%d'\n%s", blockStart, b.line, broker.localised(runnable(b)))
			ran = append(ran, b)
		}
	}

	screen, err := onTerminal(t, script.String(), readersEnvironment(t, broker, broker.configuration("", withStaging)))

	screen = broker.asInTheManual(screen)
	t.Log(screen)
	if err != nil {
		t.Fatalf("%s: the last block above failed: %v", p.path, err)
	}
	for i, printed := range strings.Split(screen, blockStart)[1:] {
		if line := firstMissing(ran[i].output, printed); line != "" {
			t.Errorf("%s:%d: the page shows this line, which the block did not print, or not in this order:\n%s", p.path, ran[i].line, line)
		}
	}
}

// readersEnvironment has none of the developer's own settings, which may lead to a real broker.
func readersEnvironment(t *testing.T, broker *readersBroker, configuration string) []string {
	redis, err := exec.LookPath("redis-server")
	check(t, err)
	redis, err = filepath.EvalSymlinks(redis) // redis-cli lies beside it
	check(t, err)
	checkout, err := filepath.Abs("..")
	check(t, err)
	return []string{
		"PATH=" + strings.Join([]string{filepath.Dir(agenttest.Binary(t)), os.Getenv("PATH"), filepath.Dir(redis)}, string(filepath.ListSeparator)),
		"HOME=" + t.TempDir(), "LANG=C.UTF-8", "TZ=UTC", "EDITOR=sed -i s/EURO/EUR/",
		"CHECKOUT=" + checkout, "VHOST=" + broker.env.Vhost, "WARRENER_TEST_DIR=" + os.Getenv("WARRENER_TEST_DIR"),
		"WARRENER_AMQP_URL=" + broker.user.AMQPURL, "WARRENER_MANAGEMENT_URL=" + broker.user.ManagementURL,
		"WARRENER_HTTP_ADDR=" + broker.httpAddr, "WARRENER_CONFIG_FILE=" + write(t, "config.yaml", configuration),
	}
}

// redrawn matches colours, and the part of a line that a progress bar wrote over.
var redrawn = regexp.MustCompile(`\x1b\[[0-9;?]*[a-zA-Z]|[^\n]*\r`)

// onTerminal runs a script in a new folder, answers yes to each question, and returns what the screen showed.
func onTerminal(t *testing.T, script string, environment []string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*testenv.Patience)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-euo", "pipefail", write(t, "page.sh", script))
	bash.Dir, bash.Env = t.TempDir(), environment
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) } // pty gives it a process group
	terminal, err := pty.StartWithSize(bash, &pty.Winsize{Rows: 50, Cols: 120})
	check(t, err)
	defer terminal.Close()
	reader := &agreeing{keyboard: terminal}
	_, _ = io.Copy(reader, terminal) // it ends with an error when the script does
	return redrawn.ReplaceAllString(strings.ReplaceAll(reader.screen.String(), "\r\n", "\n"), ""), bash.Wait()
}

// agreeing is a reader of the manual who answers every question with y.
type agreeing struct {
	screen   strings.Builder
	keyboard io.Writer
}

func (a *agreeing) Write(shown []byte) (int, error) {
	a.screen.Write(shown)
	if !strings.HasSuffix(a.screen.String(), "[y/N] ") {
		return len(shown), nil
	}
	_, err := io.WriteString(a.keyboard, "y\n")
	return len(shown), err
}

// firstMissing returns the first line of shown that printed lacks, after the lines before it. The widths of columns
// do not count, and an ellipsis stands for any text.
func firstMissing(shown, printed string) string {
	tidy := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		if tidy(line) == "" || tidy(line) == "…" {
			continue
		}
		pattern := regexp.MustCompile("^" + regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(tidy(line)), ".*") + "$")
		at := slices.IndexFunc(rest, func(candidate string) bool { return pattern.MatchString(tidy(candidate)) })
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

func TestManualsOutputMustBePrintedInItsOrder(t *testing.T) {
	t.Parallel()
	const printed = "Moved 40 messages.\n      40  to orders\njob k3v7 done\n"
	for shown, missing := range map[string]string{
		"Moved 40 messages.\n\n…\njob … done\n": "",
		"40 to orders\n":             "",
		"Moved 41 messages.\n":       "Moved 41 messages.\n",
		"Moved 40\n":                 "Moved 40\n",
		"job … done\n40 to orders\n": "40 to orders\n",
	} {
		wantEqual(t, shown, firstMissing(shown, printed), missing)
	}
}

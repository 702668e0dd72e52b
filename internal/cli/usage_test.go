package cli

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// offline has a URL that does not parse, so a command that tried to connect would say so.
func offline(t *testing.T) user { return user{t: t, url: "nowhere"} }

func TestAnEmptyOrDoubtfulSelectionIsRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	sum := strings.Repeat("ab", 32)
	for _, c := range []struct {
		says string
		args []string
	}{
		{"--limit must not be empty or zero", []string{"--limit", "0"}},
		{"--limit must not be empty or zero", []string{"--all", "--limit=0"}},
		{"--limit must be a whole number", []string{"--all", "--limit", ""}},
		{"--limit must be a whole number", []string{"--all", "--limit", "null"}},
		{"--limit must be a whole number", []string{"--limit=-1"}},
		{"--limit must be a whole number", []string{"--limit", "010"}},
		{"--where must not be empty", []string{"--all", "--where", ""}},
		{"--where must not be empty", []string{"--all", "--where", "  "}},
		{"--where: expected", []string{"--all", "--where"}},
		{"--where is given 2 times", []string{"--where", "size > 1", "--where", "true"}},
		{"--first must not be empty", []string{"--all", "--first", ""}},
		{"64 hexadecimal digits", []string{"--all", "--checksum", ""}},
		{"64 hexadecimal digits", []string{"--all", "--checksums="}},
		{"64 hexadecimal digits", []string{"--checksum", sum + ","}},
		{"64 hexadecimal digits", []string{"--checksum", sum[:12]}},
		{"--vhost must not be empty", []string{"--all", "--vhost", ""}},
		{"--message-id", []string{"--all", "--message-id", ""}},
		{"give --first, --checksum, --where, --search or --limit; or --all", nil},
		{`did you mean "--dry-run"`, []string{"--all", "--dryrun"}},
		{"not UTF-8", []string{"--where", "text == '\xff'"}},
	} {
		offline(t).run(exitUsage, append([]string{"delete", "orders", "--yes"}, c.args...)...).says(c.says)
	}
	offline(t).run(exitUsage, "peek", "orders").says("there is no command peek")
	offline(t).run(exitUsage, "move", "orders", "parked").says("unexpected argument parked", "--to-queue")
	offline(t).run(exitUsage, "delete", "", "--all", "--yes").says("the queue's name is empty")
	offline(t).run(exitUsage, "move", "orders", "--all", "--yes").says("give one destination: --to-queue or --to-exchange")
	offline(t).run(exitUsage, "requeue", "orders", "--all", "--canary-count", "3").says("--canary-wait")
}

func TestWithoutATerminalOrYesNothingIsDestroyed(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		"delete q --all", "move q --all --to-queue r", "requeue q --limit 1", "export q file --remove", "api delete /queues/v/q",
	} {
		offline(t).piping("y\n").run(exitUnconfirmed, strings.Fields(command)...).says("--yes")
	}
}

func TestAMistakeIsJSONTooWhenAskedFor(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"list q --json --nonsense", "--json list q --limit 0", "lst --json"} {
		failure := decoded[protocol.Failure[protocol.Counts]](offline(t).run(exitUsage, strings.Fields(command)...))
		if failure.Error == nil || failure.Error.Code != protocol.CodeBadRequest {
			t.Errorf("%s gave %+v", command, failure)
		}
	}
}

func requestOf(t *testing.T, args ...string) any {
	t.Helper()
	s := &session{}
	if err := s.parse(args); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	request, err := s.verb.parameters.decode(nil)
	if err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return request
}

// shellArgs is what a shell passes to warrener when line is pasted into it.
func shellArgs(t *testing.T, shell, line string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), shell, "-c", `printf '%s\0' `+strings.TrimPrefix(line, "warrener ")).Output()
	if err != nil {
		t.Fatalf("%s could not run %s: %v", shell, line, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func TestEveryRowOfTheTableHasAVerbThatSpellsItsExample(t *testing.T) {
	t.Parallel()
	help := offline(t).run(exitOK)
	for _, spec := range protocol.Methods() {
		help.says("\n  " + spec.Verb + " ")
		offline(t).run(exitOK, append(strings.Fields(spec.Verb), "--help")...).says("Usage: warrener " + spec.Verb)
		if spec == protocol.MessagesExport.Spec || spec == protocol.MessagesPublish.Spec || spec.Target == protocol.TargetPath {
			continue
		}
		if got := requestOf(t, shellArgs(t, "bash", exampleOf(spec))...); !reflect.DeepEqual(got, spec.Example) {
			t.Errorf("%s gives %+v, want %+v", exampleOf(spec), got, spec.Example)
		}
	}
}

func TestFlagsOfEveryKindReachTheRequest(t *testing.T) {
	t.Parallel()
	sum := strings.Repeat("ab", 32)
	got, err := protocol.JSON.Marshal(requestOf(t, "move", "q", "--checksums", " "+sum+"\r\n", "--to-exchange", "", "--no-wait",
		"--set-header", "a=1;b=2", "--set-header", "n:=9007199254740993", "--remove-header", "x,y", "--body", "",
		"--rate", "0.5", "--canary-count", "3", "--canary-wait", "1m"))
	want := `{"checksums":["` + sum + `"],"wait":false,"to_exchange":"","set_headers":{"a":"1;b=2","n":9007199254740993},` +
		`"remove_headers":["x,y"],"body":"","rate":0.5,"canary":{"count":3,"wait":"1m0s"}}`
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAPrintedCommandSurvivesTheShell(t *testing.T) {
	t.Parallel()
	for _, word := range []string{
		"plain", "it's", `a "b" $HOME $(id) !! * ; #`, `\`, `\\`, `\\\`, `\'`, `'\`, "-x", "=ls", "~", "a\nb\x1b[2J\u202e", "\\\x01", "é 日本",
	} {
		line := commandLine("requeue", word, "where", word)
		if line != display.OneLine(line) {
			t.Errorf("%q holds a control character", line)
		}
		s := &session{}
		if err := s.parse(shellArgs(t, "bash", line)); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		request, err := s.verb.parameters.decode(nil)
		target := reflect.ValueOf(s.verb.flags[0]).Elem().Field(0).String()
		if err != nil || request.(protocol.RequeueRequest).Where != word || target != word {
			t.Errorf("%s gives %q and %+v, %v", line, target, request, err)
		}
	}
}

func TestCompletionOffersVerbsAndTheirFlags(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"req": "requeue", "jobs c": "cancel", "move orders --to-q": "--to-queue", "jobs list --sta": "--state", "completion z": "zsh",
	} {
		offered, _, _ := strings.Cut(offline(t).run(exitOK, append([]string{completeVerb}, strings.Fields(typed)...)...).stdout, "\t")
		if offered != want {
			t.Errorf("%q completes to %q, want %q", typed, offered, want)
		}
	}
}

func TestTheManualListsEveryVerb(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range new(session).verbs("") {
		if !strings.Contains(string(manual), "`"+v.words) {
			t.Errorf("docs/cli.md does not name %s", v.words)
		}
	}
}

func TestServesHelpListsEverySettingOfTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	help := offline(t).run(exitOK, "serve", "--help").says("WARRENER_HOLD_MESSAGES (default 50000)")
	for _, row := range regexp.MustCompile("(?m)^\\| `(WARRENER_\\w+)`").FindAllStringSubmatch(string(manual), -1) {
		help.says(row[1])
	}
}

func TestOnlyMarkedNamesBecomeFlagsAndVerbs(t *testing.T) {
	t.Parallel()
	got := methodVerb(protocol.MessagesMove.Spec).spelling().Replace("the `limit` is no limit of \"to_queue\"; add `force: true`, or see `jobs.list` and `x-death`")

	if want := "the --limit is no limit of \"to_queue\"; add --force, or see `warrener jobs list` and `x-death`"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestHelpNamesFlagsAsTheyAreTyped(t *testing.T) {
	t.Parallel()
	wireName := regexp.MustCompile(`\b(to|from|dry|max|group|keep)_[a-z_]+`)
	for _, v := range new(session).verbs("") {
		if name := wireName.FindString(offline(t).run(exitOK, strings.Fields(v.words+" --help")...).stdout); name != "" {
			t.Errorf("the help of %s says %s", v.words, name)
		}
	}
}

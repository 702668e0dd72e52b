package cli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// bodyFlags are the ways beside --body to give one message a new body.
type bodyFlags struct {
	BodyFile *string `placeholder:"FILE" xor:"new-body" help:"Take the new body's text from this file, or - for standard input. With --body-encoding binary, store its exact bytes."`
	Edit     bool    `xor:"new-body" help:"Open the selected message's body in $$EDITOR, and send what is saved."`
}

// placeholder stands in for the body while the request is checked, which is before any file is read.
func (f bodyFlags) placeholder(p *parameters) (object, error) {
	switch {
	case f.BodyFile == nil && !f.Edit:
		return nil, nil
	case p.isGiven("body") || p.isGiven("patch"):
		return nil, usageError("give one of --body, --body-file, --edit and --patch")
	case f.Edit && (p.isGiven("plan") || p.isGiven("body_encoding")):
		return nil, usageError("--edit goes with neither --plan nor --body-encoding").WithHint("--body-file does")
	}
	return object{"body": ""}, nil
}

// runWithBody fills in the new body that the flags ask for, if any, and runs the call.
func (s *session) runWithBody(c call, f bodyFlags, options []client.Option) error {
	if f.Edit {
		return s.editAndRun(c, options)
	}
	if f.BodyFile != nil {
		body, bodyEncoding, err := s.readNewBody(*f.BodyFile, protocol.EditOf(c.request).BodyEncoding)
		if err != nil {
			return err
		}
		c = c.withBody(body, bodyEncoding)
	}
	return s.runWithConsent(c, options)
}

func (c call) withBody(body, bodyEncoding string) call {
	c.request = protocol.WithBody(c.request, body, bodyEncoding)
	return c
}

// readNewBody returns a file's content as a request's body and body_encoding.
func (s *session) readNewBody(path, givenEncoding string) (body, bodyEncoding string, err error) {
	content, err := s.readBody(path)
	givenEncoding = strings.ToLower(strings.TrimSpace(givenEncoding))
	switch {
	case err != nil:
		return "", "", err
	case len(content) == 0:
		return "", "", usageError("the new body is empty; nothing was changed").WithHint("--body '' empties a message")
	case givenEncoding == protocol.BodyBinary:
		return base64.StdEncoding.EncodeToString(content), protocol.BodyBase64, nil
	}
	// PowerShell and Notepad save with a byte order mark, often in UTF-16.
	content, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), content)
	if err != nil || !utf8.Valid(content) {
		return "", "", usageError("%s is not UTF-8 text", path).
			WithHint("save it as UTF-8, and it is encoded as the message is labelled; --body-encoding binary stores its exact bytes")
	}
	return string(content), givenEncoding, nil
}

// editAndRun lets the user change the body in an editor. If the call then fails, the file stays, so that no typing is lost.
func (s *session) editAndRun(c call, options []client.Option) error {
	if c.spec.Removes && !s.unattended && !c.run().DryRun {
		if err := s.requireTerminal(c.spec.Verb); err != nil {
			return err
		}
	}
	original, err := s.bodyToEdit(&c)
	if err != nil {
		return err
	}
	editable := display.ForEditor(original)
	path, err := saveForEditor(editable)
	if err != nil {
		return ioError(err)
	}
	edited, err := s.runEditor(path)
	if err == nil && editable.Restore(edited) == original {
		err = protocol.Errorf(codeUnconfirmed, "the body was not edited; nothing was changed")
	}
	if err != nil {
		os.Remove(path)
		return err
	}
	err = s.runWithConsent(c.withBody(editable.Restore(edited), ""), options)
	if err == nil || errors.Is(err, codeUnconfirmed) {
		os.Remove(path)
	} else {
		s.note("Your edit is kept. To try again, mend it and give --body-file %s in place of --edit.", display.ShellWord(path))
	}
	return err
}

// bodyToEdit takes the text from a dry run and not from a list. A requeue may unwrap the message, and
// the edit applies to what it unwraps. The dry run also finds a wrong destination before anything is typed.
func (s *session) bodyToEdit(c *call) (string, error) {
	dry := c.withBody("", protocol.BodyBase64).with(func(run *protocol.Run) { run.DryRun, run.Wait = true, nil })
	counts, err := countsOf(s.sendOfferingForce(&dry))
	*c = c.with(func(run *protocol.Run) { run.Force = dry.run().Force })
	switch {
	case err != nil:
		return "", err
	case len(counts.Edits) == 0:
		return "", cmp.Or(shortfall(dry, counts), error(protocol.Errorf(protocol.CodeMessageNotFound, "no message is selected")))
	case counts.Edits[0].Before == nil:
		return "", usageError("the body cannot be read as text, so it cannot be edited").WithHint("--body-file replaces it")
	case counts.Edits[0].Truncated:
		return "", usageError("--edit takes a body of at most %s", display.Size(protocol.MaxEditSample)).WithHint("use --patch or --body-file")
	}
	return *counts.Edits[0].Before, nil
}

// runEditor returns what the editor has saved.
func (s *session) runEditor(path string) (string, error) {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("EDITOR")), strings.TrimSpace(os.Getenv("VISUAL")))
	// As in git, the variable is a shell command, such as "code --wait".
	command := exec.CommandContext(s.ctx, "sh", "-c", cmp.Or(editor, "vi")+` "$1"`, "sh", path)
	if runtime.GOOS == "windows" {
		words := append(strings.Fields(cmp.Or(editor, "notepad")), path)
		command = exec.CommandContext(s.ctx, words[0], words[1:]...)
	}
	command.Stdin, command.Stdout, command.Stderr = s.Stdin, s.Stderr, s.Stderr // standard output is for the result
	if err := command.Run(); err != nil {
		return "", usageError("the editor failed (%v); nothing was changed", err).WithHint("set EDITOR to the one that you use")
	}
	edited, _, err := s.readNewBody(path, "")
	return edited, err
}

// saveForEditor writes a file that only its owner can read.
func saveForEditor(body display.Editable) (path string, err error) {
	name := "warrener-*.txt"
	if body.IsJSON() {
		name = "warrener-*.json"
	}
	file, err := os.CreateTemp("", name)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(body.Text)
	return file.Name(), errors.Join(err, file.Close())
}

package archive

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/warrener/warrener/protocol"
)

// folderFormat is a tool's way of storing each message in up to two files: the body, and a description in JSON.
type folderFormat struct {
	// file matches both names. It captures the stem that they share, and in that the number that orders the messages.
	file *regexp.Regexp
	// body and description follow the stem in the two names.
	body, description string
	// decode gets nil for a file that is not there.
	decode func(body []byte, description object) (protocol.Message, Loss, error)
}

var errNoBodyFile = malformed("the file with its body is missing")

// storedMessage is a message in a folder.
type storedMessage struct {
	format       *folderFormat
	stem, number string
}

func storedAs(fileName string) (storedMessage, bool) {
	for _, format := range [...]*folderFormat{&dumpQueueFolder, &rabtapFolder} {
		if match := format.file.FindStringSubmatch(fileName); match != nil {
			return storedMessage{format, match[1], match[2]}, true
		}
	}
	return storedMessage{}, false
}

// Folder gives the messages of path, in the order in which they were saved, if that is a folder of
// rabbitmq-dump-queue or rabtap. It is nil for a plain file. Other files in the folder are passed over.
//
// One file out of such a folder stands for its whole message, since it may hold only a part.
func Folder(path string) (iter.Seq[*Piece], error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, ioError(err)
	}
	if !info.IsDir() {
		stored, isPart := storedAs(filepath.Base(path))
		if !isPart || !stored.hasBodyFile(filepath.Dir(path)) {
			return nil, nil
		}
		return piecesOf(folderEntries(filepath.Dir(path), []storedMessage{stored}, true)), nil
	}
	files, err := os.ReadDir(path)
	if err != nil {
		return nil, ioError(err)
	}
	var messages []storedMessage
	bodiesApart := false
	for _, file := range files {
		if stored, isPart := storedAs(file.Name()); isPart {
			messages = append(messages, stored)
			bodiesApart = bodiesApart || file.Name() == stored.stem+stored.format.body
		}
	}
	if len(messages) == 0 {
		return nil, malformed("the folder %q has no files named like msg-0000 or rabtap-1.json", path).WithHint(knownFormats)
	}
	slices.SortFunc(messages, func(a, b storedMessage) int { // msg-10000 comes after msg-9999
		return cmp.Or(len(a.number)-len(b.number), cmp.Compare(a.stem, b.stem))
	})
	return piecesOf(folderEntries(path, slices.Compact(messages), bodiesApart)), nil
}

func (s storedMessage) hasBodyFile(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, s.stem+s.format.body))
	return err == nil
}

// folderEntries reads the messages. bodiesApart means that some have a file for the body, so that
// one with neither such a file nor a body in its description has lost the file, and is not empty.
func folderEntries(folder string, messages []storedMessage, bodiesApart bool) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for i, stored := range messages {
			next := entry{Place: Place{Number: i + 1, File: stored.stem}}
			body, bodyErr := readIfThere(filepath.Join(folder, stored.stem+stored.format.body))
			description, descriptionErr := readIfThere(filepath.Join(folder, stored.stem+stored.format.description))
			if err := cmp.Or(bodyErr, descriptionErr); err != nil {
				yield(entry{Place: next.Place, fatal: err})
				return
			}
			next.size = len(body) + len(description)
			next.decode = func() (protocol.Message, Loss, error) {
				fields, err := parseDescription(description)
				if err != nil {
					return protocol.Message{}, "", err
				}
				m, loss, err := stored.format.decode(body, fields)
				if err == nil && bodiesApart && body == nil && len(m.Body) == 0 {
					err = errNoBodyFile
				}
				return m, loss, err
			}
			if !yield(next) {
				return
			}
		}
	}
}

// readIfThere gives nil only for a file that does not exist.
func readIfThere(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, ioError(err)
	case !info.Mode().IsRegular():
		return nil, malformed("%q is not a regular file", info.Name())
	case info.Size() > maxEntryBytes:
		return nil, errEntryTooLarge
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, ioError(err)
	}
	return content, nil
}

func parseDescription(stored []byte) (object, error) {
	if stored == nil {
		return nil, nil
	}
	text, err := io.ReadAll(asUTF8(bytes.NewReader(stored)))
	if err != nil {
		return nil, ioError(err)
	}
	return parseObject(text)
}

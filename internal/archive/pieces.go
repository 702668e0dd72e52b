package archive

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/warrener/warrener/protocol"
)

// pieceBytes is the usual size of a Piece: small enough to stay in a core's cache from one step to the next.
const pieceBytes = 256 << 10

// A Piece is a stretch of a file that can be decoded apart from the others, on any goroutine.
type Piece struct {
	// text is whole lines of an export, of which the first has the number line.
	text []byte
	line int
	// Other files cannot be cut without being read, so their messages come decoded.
	decoded []protocol.Message
	err     error

	spare chan []byte
}

// Pieces reads a file once, from where it stands, as any editor may have saved it.
func Pieces(file io.Reader) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) {
		text := utf8Reader(file)
		if start, _ := text.Peek(len(lineStart)); string(start) != lineStart {
			PiecesOf(entriesOf(text))(yield)
			return
		}
		spare := make(chan []byte, 16)
		var rest []byte
		for line := 1; ; {
			piece := &Piece{line: line, spare: spare}
			select {
			case piece.text = <-spare:
			default:
			}
			rest = piece.fill(text, rest)
			line += bytes.Count(piece.text, []byte("\n"))
			if !yield(piece) || len(rest) == 0 {
				return
			}
		}
	}
}

// fill reads on from the start of a line, and returns the start of the next piece. That is empty after the last.
func (p *Piece) fill(text io.Reader, start []byte) (rest []byte) {
	p.text = append(p.text[:0], start...)
	for searched := 0; searched < maxEntryBytes; {
		length := max(pieceBytes, 2*len(p.text))
		p.text = slices.Grow(p.text, length-len(p.text))
		read, err := io.ReadFull(text, p.text[len(p.text):length])
		p.text = p.text[:len(p.text)+read]
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			p.text, p.err = nil, ioError(err)
			return nil
		}
		if end := bytes.LastIndex(p.text, []byte("\n"+lineStart)) + 1; end > 0 {
			p.text, rest = p.text[:end], append(start[:0], p.text[end:]...)
			return rest
		}
		searched = len(p.text)
	}
	p.text, p.err = nil, refuse(Place{Line: p.line, OwnLine: true}, errEntryTooLarge)
	return nil
}

// PiecesOf decodes entries, such as those of a Folder.
func PiecesOf(entries iter.Seq2[Entry, error]) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) {
		piece, size := &Piece{}, 0
		for entry, err := range entries {
			m, err := entry.whole(err)
			if err != nil {
				piece.err = err
				break
			}
			piece.decoded, size = append(piece.decoded, m), size+entry.Size+minMessageBytes
			if size >= pieceBytes {
				if !yield(piece) {
					return
				}
				piece, size = &Piece{}, 0
			}
		}
		yield(piece)
	}
}

// minMessageBytes is about what a decoded message takes, however little is stored of it.
const minMessageBytes = 512

// Each calls use with each message, which is valid during the call. Where the skimmer, which may be nil, has
// left parts out, line is what DecodeLine gives them from. Otherwise it is nil.
func (p *Piece) Each(skimmer *Skimmer, use func(m *protocol.Message, line []byte)) error {
	for i := range p.decoded {
		use(&p.decoded[i], nil)
	}
	if !utf8.Valid(p.text) {
		skimmer = nil
	}
	for rest, number := p.text, p.line; len(rest) > 0; {
		line, after, _ := bytes.Cut(rest, []byte("\n"))
		if line = bytes.TrimSpace(line); skimmer != nil {
			if m := skimmer.Skim(line); m != nil {
				use(m, line)
				rest, number = after, number+1
				continue
			}
		}
		// Whatever stands here reaches at most to the next line of an export.
		end := bytes.Index(rest, []byte("\n"+lineStart)) + 1
		if end == 0 {
			end = len(rest)
		}
		for entry, err := range entriesIn(rest[:end], number) {
			m, err := entry.whole(err)
			if err != nil {
				return err
			}
			use(&m, nil)
		}
		rest, number = rest[end:], number+bytes.Count(rest[:end], []byte("\n"))
	}
	return p.err
}

// entriesIn is jsonEntries for a text that is all there, and starts on that line.
func entriesIn(text []byte, line int) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		objects := objectSplitter{line: line}
		for {
			advance, encoded, err := objects.split(text, true)
			entry := jsonEntry(Place{Line: objects.place.Line, OwnLine: true}, encoded)
			if encoded == nil && err == nil || !yield(entry, err) || err != nil {
				return
			}
			text = text[advance:]
		}
	}
}

// Release lets a later piece use the memory of this one, and of the lines that Each gave.
func (p *Piece) Release() {
	if cap(p.text) > 2*pieceBytes {
		return
	}
	select {
	case p.spare <- p.text:
	default:
	}
}

// Size is about how many bytes the piece holds.
func (p *Piece) Size() int {
	size := len(p.text)
	for i := range p.decoded {
		size += len(p.decoded[i].Body) + minMessageBytes
	}
	return size
}

// DecodeLine gives the whole message in one line of an export.
func DecodeLine(line []byte) (protocol.Message, error) {
	m, _, err := decodeJSON(line)
	return m, err
}

// whole decodes an entry that came with err. Its own error names the place.
func (e Entry) whole(err error) (m protocol.Message, _ error) {
	if err == nil {
		m, _, err = e.decode()
	}
	if err == nil && m.Truncated {
		err = malformed("it has only the start of its body").WithHint("`warrener export` saves whole messages")
	}
	return m, refuse(e.Place, err)
}

func refuse(place Place, err error) error {
	if err == nil || errors.Is(err, CodeIO) {
		return err
	}
	placed := *protocol.AsError(err)
	placed.Message = place.String() + ": " + placed.Message
	return &placed
}

// utf8Reader passes UTF-8 through untouched, which a transformer would copy twice.
func utf8Reader(file io.Reader) *bufio.Reader {
	stored := bufio.NewReaderSize(file, 64<<10)
	if start, _ := stored.Peek(1); string(start) == "{" {
		return stored
	}
	return bufio.NewReaderSize(asUTF8(stored), 64<<10)
}

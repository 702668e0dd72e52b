package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/warrener/warrener/protocol"
)

const (
	// pieceBytes is the usual size of a Piece: small enough to stay in a core's cache from one step to the next.
	pieceBytes = 256 << 10
	// minMessageBytes is about what a decoded message takes, however little is stored of it.
	minMessageBytes = 512
)

// A Piece is some neighbouring messages of a file or a folder, which can be decoded apart from the others, on any goroutine.
type Piece struct {
	entries []entry
	text    []byte // holds their json
	size    int
}

var sparePieces = sync.Pool{New: func() any { return &Piece{text: make([]byte, 0, 2*pieceBytes)} }}

// Pieces reads a file once, from where it stands.
func Pieces(file io.Reader) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) { piecesOf(entriesOf(file))(yield) }
}

func piecesOf(entries iter.Seq[entry]) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) {
		piece := sparePieces.Get().(*Piece)
		for next := range entries {
			piece.text = append(piece.text, next.json...)
			next.json = piece.text[len(piece.text)-len(next.json):]
			piece.entries, piece.size = append(piece.entries, next), piece.size+next.size+minMessageBytes
			if piece.size >= pieceBytes {
				if !yield(piece) {
					return
				}
				piece = sparePieces.Get().(*Piece)
			}
		}
		yield(piece)
	}
}

// Size is about how many bytes the piece takes.
func (p *Piece) Size() int { return p.size }

// Release lets a later piece use the memory of this one, and of the lines that Each gave.
func (p *Piece) Release() {
	if cap(p.text) <= 2*pieceBytes {
		clear(p.entries)
		*p = Piece{entries: p.entries[:0], text: p.text[:0]}
		sparePieces.Put(p)
	}
}

// decoded gives each message, which is valid until the next one.
func (p *Piece) decoded(reader *protocol.ExportReader) iter.Seq[*Saved] {
	return func(yield func(*Saved) bool) {
		var saved Saved
		for _, next := range p.entries {
			next.read(reader, &saved)
			if saved.Err == nil || !bytes.HasPrefix(next.json, lineStart) {
				if !yield(&saved) {
					return
				}
				continue
			}
			// What was taken for one object may be several, as where joined files lack their last line end.
			objects := objectSplitter{place: Place{Number: next.Number - 1}, line: next.Line}
			if !next.OwnLine {
				objects.lastLine = next.Line
			}
			for object := range jsonEntries(bytes.NewReader(next.json), objects) {
				object.read(new(protocol.ExportReader), &saved)
				if !yield(&saved) {
					return
				}
			}
		}
	}
}

// Each calls use with each message, which is valid during the call, and stops at a damaged one. Where the reader
// has left parts out, line is what they can be read from. Otherwise it is nil.
func (p *Piece) Each(reader *protocol.ExportReader, use func(m *protocol.Message, line []byte)) error {
	for saved := range p.decoded(reader) {
		if errors.Is(saved.Err, CodeIO) {
			return saved.Err
		}
		if saved.Err != nil {
			placed := *protocol.AsError(saved.Err)
			placed.Message = fmt.Sprintf("%s: %s", saved.Place, placed.Message)
			return &placed
		}
		use(&saved.Message, saved.partial)
	}
	return nil
}

// Messages gives the whole messages of the pieces, in order. It decodes a few pieces ahead, side by side.
func Messages(pieces iter.Seq[*Piece]) iter.Seq[Saved] {
	return func(yield func(Saved) bool) {
		inOrder, stop := make(chan chan []Saved, 2), make(chan struct{})
		var running sync.WaitGroup
		defer running.Wait()
		defer close(stop)
		running.Go(func() {
			defer close(inOrder)
			for piece := range pieces {
				result := make(chan []Saved, 1)
				select {
				case inOrder <- result:
					running.Go(func() { result <- piece.messages() })
				case <-stop:
					return
				}
			}
		})
		number := 0 // counted here, since only decoding shows that a line holds several
		for result := range inOrder {
			for _, saved := range <-result {
				number++
				saved.Number = number
				if !yield(saved) {
					return
				}
			}
		}
	}
}

func (p *Piece) messages() []Saved {
	defer p.Release()
	all := make([]Saved, 0, len(p.entries))
	for saved := range p.decoded(new(protocol.ExportReader)) {
		all = append(all, *saved)
	}
	return all
}

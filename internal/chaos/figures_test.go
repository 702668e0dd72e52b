package chaos

import (
	"fmt"
	"strings"
	"sync"
)

// figures adds up the trials by their kind of fault.
type figures struct {
	mutex sync.Mutex
	rows  map[*fault]row // under nil, the sum of all
}

type row struct{ landed, missed, failed, messages, lost, duplicates, most, inDoubt int }

func (f *figures) add(kind *fault, got result, passed bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.rows == nil {
		f.rows = map[*fault]row{}
	}
	for _, key := range []*fault{kind, nil} {
		r := f.rows[key]
		switch {
		case !passed:
			r.failed++
		case got.landed:
			r.landed++
		default:
			r.missed++
		}
		r.messages += got.messages
		r.lost += got.lost
		r.duplicates += got.duplicates
		r.most = max(r.most, got.duplicates)
		r.inDoubt += got.inDoubt
		f.rows[key] = r
	}
}

// table is in Markdown, for docs/guarantees.md.
func (f *figures) table() string {
	var out strings.Builder
	out.WriteString("| Fault | Landed | Missed | Failed | Messages | Lost | Duplicates | Most at once | `in_doubt` |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	line := func(name string, r row) {
		fmt.Fprintf(&out, "| %s | %d | %d | %d | %d | %d | %d | %d | %d |\n",
			name, r.landed, r.missed, r.failed, r.messages, r.lost, r.duplicates, r.most, r.inDoubt)
	}
	for _, kind := range faults {
		if r, ran := f.rows[kind]; ran {
			line(kind.name, r)
		}
	}
	line("all", f.rows[nil])
	return out.String()
}

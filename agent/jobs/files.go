package jobs

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// The kinds of file in the folder, by the end of their names.
const (
	planFile    = ".plan"    // a plan
	planRunFile = ".ran"     // the last entry of the job that took a plan
	keyFile     = ".job"     // the last entry of the job that has a message_id, or an id
	aliveFile   = ".running" // locked by a job's process until the job's end is written
	partialFile = ".partial" // on its way to being one of the others
	mutexFile   = "mutex"    // locked while a process reads or writes entries; its time is that of the last sweep
)

var fileLifetimes = map[string]time.Duration{
	planFile: PlanLifetime, planRunFile: PlanLifetime, partialFile: PlanLifetime, keyFile: Retention, aliveFile: Retention,
}

const (
	filePoll   = 50 * time.Millisecond
	sweepEvery = time.Minute
)

// Files is a Memory whose plans and keys hold across one user's processes, so that
// a plan from one run of the CLI works in the next, and a plan or message_id runs once.
type Files struct {
	*Memory
	folder, realm string
	life          context.Context
	alive         sync.Map // the *flock.Flock of each job of this process that has a key
}

// NewFiles makes the folder if need be, and removes expired files from it until life ends.
// The realm keeps apart what was made for different brokers.
func NewFiles(life context.Context, memory *Memory, folder, realm string) (*Files, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	f := &Files{Memory: memory, folder: folder, realm: realm, life: life}
	if err := f.exclusively(life, f.sweep); err != nil {
		return nil, err
	}
	go func() {
		for pause.For(life, sweepEvery) == nil {
			_ = f.exclusively(life, f.sweep) // the next process tries again
		}
	}()
	return f, nil
}

// sweep removes the expired files, unless any process has just done so: a week of jobs makes a long list.
func (f *Files) sweep() error {
	mutex, now := filepath.Join(f.folder, mutexFile), time.Now()
	if info, err := os.Stat(mutex); err == nil && now.Sub(info.ModTime()).Abs() < sweepEvery {
		return nil
	}
	if err := os.Chtimes(mutex, now, now); err != nil {
		return err
	}
	files, err := os.ReadDir(f.folder)
	for _, file := range files {
		lifetime, expires := fileLifetimes[filepath.Ext(file.Name())]
		if info, err := file.Info(); err == nil && expires && time.Since(info.ModTime()) > lifetime {
			_ = os.Remove(filepath.Join(f.folder, file.Name()))
		}
	}
	return err
}

// SavePlan implements Store.
func (f *Files) SavePlan(_ context.Context, name Digest, data []byte) (int64, error) {
	return 0, f.explain(f.write(f.path(name, planFile), data, false))
}

// LoadPlan implements Store.
func (f *Files) LoadPlan(_ context.Context, name Digest, _ int64, limit int) ([]byte, error) {
	file, err := os.Open(f.path(name, planFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, f.explain(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)))
	return data, f.explain(err)
}

// Append implements Store. The start and the end of a job that has keys also go into a file for each key.
func (f *Files) Append(ctx context.Context, e *Entry) (verdict Verdict, err error) {
	f.record(e)
	paths := f.pathsOf(e.Identity)
	if len(paths) == 0 {
		return f.Memory.Append(ctx, e)
	}
	if e.Kind == KindEnd {
		// Even if the files cannot be written, this process knows the outcome, and others find the job interrupted.
		defer f.markGone(e.ID)
		verdict = f.apply(e)
		return verdict, f.exclusively(ctx, func() error { return f.writeEntry(paths, e) })
	}
	err = f.exclusively(ctx, func() error {
		for _, path := range paths {
			if err := f.adopt(path); err != nil {
				return err
			}
		}
		verdict.Earlier = f.index.Find(e.Identity)
		if verdict.Earlier != nil {
			return nil
		}
		if err := cmp.Or(f.markAlive(e.ID), f.writeEntry(paths, e)); err != nil {
			f.markGone(e.ID)
			return err
		}
		verdict = f.apply(e)
		return nil
	})
	return verdict, err
}

// adopt gives the index the job that a key's file has, and follows it to its end if it is still running.
func (f *Files) adopt(path string) error {
	e, err := f.readEntry(path)
	if e == nil || !f.apply(e).Counted || e.Kind == KindEnd {
		return err
	}
	go func() {
		for f.index.State(e.ID) == protocol.JobRunning && pause.For(f.life, filePoll) == nil {
			_ = f.exclusively(f.life, func() error { return f.lookForEnd(path, e) }) // the next round tries again
		}
	}()
	return nil
}

// lookForEnd gives the index the end of another process's job, if it has one or that process is dead.
func (f *Files) lookForEnd(path string, start *Entry) error {
	alive := f.aliveLock(start.ID)
	if gone, err := alive.TryLock(); !gone {
		return err
	}
	defer dropLock(alive)
	last, err := f.readEntry(path)
	if err != nil {
		return err
	}
	if last == nil || last.ID != start.ID || last.Kind != KindEnd {
		last = &Entry{Kind: KindEnd, ID: start.ID, Job: new(abandoned(*start.Job))}
	}
	f.apply(last)
	return nil
}

func (f *Files) aliveLock(id string) *flock.Flock { return flock.New(f.path(Sum(id), aliveFile)) }

func (f *Files) markAlive(id string) error {
	alive := f.aliveLock(id)
	f.alive.Store(id, alive)
	return alive.Lock()
}

func (f *Files) markGone(id string) {
	if alive, held := f.alive.LoadAndDelete(id); held {
		dropLock(alive.(*flock.Flock))
	}
}

// dropLock leaves a file that it cannot remove to the sweep.
func dropLock(lock *flock.Flock) {
	_ = lock.Unlock()
	_ = os.Remove(lock.Path())
}

func (f *Files) exclusively(ctx context.Context, do func() error) error {
	mutex := flock.New(filepath.Join(f.folder, mutexFile))
	if _, err := mutex.TryLockContext(ctx, filePoll); err != nil {
		return f.explain(err)
	}
	defer mutex.Close()
	return f.explain(do())
}

func (f *Files) pathsOf(identity Identity) (paths []string) {
	if identity.Key != (Digest{}) {
		paths = append(paths, f.path(identity.Key, keyFile))
	}
	if identity.Plan != (Digest{}) {
		paths = append(paths, f.path(identity.Plan, planRunFile))
	}
	return paths
}

func (f *Files) path(name Digest, kind string) string {
	inRealm := Sum(f.realm, string(name[:]))
	return filepath.Join(f.folder, hex.EncodeToString(inRealm[:])+kind)
}

// readEntry returns nil if there is no such file. One that cannot be read is an error, since its job may have run.
func (f *Files) readEntry(path string) (*Entry, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	e := ParseEntry(text)
	if e == nil {
		return nil, cmp.Or(err, errors.New(filepath.Base(path)+" is damaged"))
	}
	return e, nil
}

func (f *Files) writeEntry(paths []string, e *Entry) error {
	text, err := protocol.JSON.Marshal(e)
	for _, path := range paths {
		if err == nil {
			err = f.write(path, text, true)
		}
	}
	return err
}

// write replaces a file whole or not at all, and only its owner may read it. Unless it is durable, a power cut may damage it.
func (f *Files) write(path string, data []byte, durable bool) error {
	file, err := os.CreateTemp(f.folder, "*"+partialFile)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if durable {
		err = cmp.Or(err, file.Sync())
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (f *Files) explain(err error) error {
	if err == nil {
		return nil
	}
	return protocol.Errorf(protocol.CodeInternal, "cannot use the folder %s, which keeps plans: %v", f.folder, err)
}

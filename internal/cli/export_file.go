package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// draft is a private file that gets its name only once it is whole and on disk.
type draft struct {
	*os.File
	path      string
	overwrite bool

	unsynced int
	syncing  errgroup.Group
}

// syncEvery is how many bytes are written before the disk starts on them, so that commit has little left to wait for.
const syncEvery = 8 << 20

func (d *draft) Write(p []byte) (int, error) {
	d.unsynced += len(p)
	if d.unsynced > syncEvery && d.syncing.TryGo(d.Sync) {
		d.unsynced = 0
	}
	return d.File.Write(p)
}

func newDraft(path string, overwrite bool) (*draft, error) {
	switch existing, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, ioError(err)
	case !existing.Mode().IsRegular():
		return nil, usageError("%q exists and is not a regular file", path).WithHint("leave the name out to write to standard output")
	case !overwrite:
		return nil, errExists(path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "warrener-export-*.partial")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Op, failure.Path = "create", path
	}
	d := &draft{File: file, path: path, overwrite: overwrite}
	d.syncing.SetLimit(1)
	return d, ioError(err)
}

func errExists(path string) error {
	return usageError("%q exists", path).WithHint("choose another name, or add --overwrite")
}

func (d *draft) commit() error {
	if err := cmp.Or(d.syncing.Wait(), d.Sync(), d.Close()); err != nil {
		return ioError(err)
	}
	if !d.overwrite {
		// Claiming the name fails if another export has taken it meanwhile. A rename alone would replace that file.
		claim, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return errExists(d.path)
		} else if err != nil {
			return ioError(err)
		}
		claim.Close()
	}
	if err := os.Rename(d.Name(), d.path); err != nil {
		return ioError(err)
	}
	return ioError(syncDirectory(filepath.Dir(d.path)))
}

// discard removes the draft. After commit there is none.
func (d *draft) discard() {
	d.Close()
	os.Remove(d.Name())
}

// syncDirectory makes a new name survive a power cut. Windows cannot sync a directory.
func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}

package reading

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// privateFile creates a file in the user's own temporary folder, which Windows deletes once it is no longer open.
func privateFile() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "warrener-reading-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

//go:build !windows

package reading

import "os"

// privateFile creates a file with the mode 0600 and takes its name away, so that it lasts only while it is open.
func privateFile() (*os.File, error) {
	file, err := os.CreateTemp("", "warrener-reading-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

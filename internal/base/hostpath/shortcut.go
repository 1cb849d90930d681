package hostpath

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// shortcutPrefix begins the name of each link that Shortcut makes.
const shortcutPrefix = "/tmp/loomtools."

// Shortcut returns a link to a directory, with a path short enough for Unix sockets
// below it. The link goes when the scratch directory is closed.
func (s *Scratch) Shortcut(dir string) (string, error) {
	if target, _ := os.Readlink(s.shortcut); target == dir {
		return s.shortcut, nil
	}
	left, _ := filepath.Glob(shortcutPrefix + "????????") // the pattern is valid
	for _, link := range left {
		// One whose process was killed leads nowhere, once its directory has been swept.
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(link) // it may be another user's
		}
	}
	link := shortcutPrefix + rand.Text()[:8]
	if err := os.Symlink(dir, link); err != nil {
		return "", err
	}
	s.shortcut = link
	return link, nil
}

package attach

import (
	"fmt"
	"os"
	"slices"

	"example.com/loomtools/internal/confine/box"
)

// firstExtra is the first descriptor after stderr.
const firstExtra = 3

// WithholdDirectories takes the directories out of a command's further descriptors, and
// says so. Paths that start from one would not see the mounts that hide files.
func WithholdDirectories(command *box.Command) (notes []string) {
	command.Extra = slices.Clone(command.Extra)
	for i, f := range command.Extra {
		if info, err := f.Stat(); err == nil && info.IsDir() {
			command.Extra[i] = nil
			notes = append(notes, fmt.Sprintf("Descriptor %d is a directory, and was not passed on.", firstExtra+i))
		}
	}
	return notes
}

func closeAll(files []*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}

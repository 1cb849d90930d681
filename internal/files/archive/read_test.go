package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

func TestAnArchiveCannotUnfold(t *testing.T) {
	const size, nameSize = 8 << 20, 512 << 10
	hardLink := func(i int) *tar.Header {
		return &tar.Header{Name: strconv.Itoa(i), Typeflag: tar.TypeLink, Linkname: "f"}
	}
	longName := func(int) *tar.Header { return &tar.Header{Name: strings.Repeat("n", nameSize), Typeflag: tar.TypeDir} }
	for name, test := range map[string]struct {
		entry func(int) *tar.Header
		count int
		fits  bool
	}{
		"hard links up to the limit": {hardLink, maxSize/size - 1, true},
		"one hard link more":         {hardLink, maxSize / size, false},
		"long names":                 {longName, maxNames / nameSize, false},
	} {
		stream, sender := io.Pipe()
		go func() {
			// A write fails only once the archive has been refused.
			buffered := bufio.NewWriter(sender)
			archive := tar.NewWriter(buffered)
			_ = archive.WriteHeader(&tar.Header{Name: "f", Size: size})
			_, _ = archive.Write(make([]byte, size))
			for i := range test.count {
				_ = archive.WriteHeader(test.entry(i))
			}
			sender.CloseWithError(errors.Join(archive.Close(), buffered.Flush()))
		}()
		in, err := Receive(t.Context(), stream, t.TempDir())
		stream.Close()
		if test.fits {
			testkit.Must(t, err)
			in.Close()
		} else if !fault.Is(err, fault.TooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

package archive

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"example.com/loomtools/internal/testkit"
)

// Every entry that is taken lies below the directory, and its contents can be read back.
func FuzzReceive(f *testing.F) {
	var seed bytes.Buffer
	writer := tar.NewWriter(&seed)
	for _, header := range []*tar.Header{
		{Name: "d/", Typeflag: tar.TypeDir},
		{Name: "d/../f", Typeflag: tar.TypeReg},
		{Name: "hard", Typeflag: tar.TypeLink, Linkname: "f"},
		{Name: "é", Typeflag: tar.TypeSymlink, Linkname: "../x"},
	} {
		testkit.Must(f, writer.WriteHeader(header))
	}
	testkit.Must(f, writer.Close())
	f.Add(seed.Bytes())
	spool, err := os.Create(filepath.Join(f.TempDir(), "spool"))
	testkit.Must(f, err)
	defer spool.Close()
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, err := spool.Seek(0, 0)
		testkit.Must(t, err)
		in := &Incoming{spool: spool}
		if in.receive(bytes.NewReader(stream)) != nil {
			return
		}
		for _, e := range in.entries {
			if !filepath.IsLocal(e.name) {
				t.Errorf("%q leaves the directory", e.name)
			}
			if e.node.Load != nil {
				_, err := e.node.Load()
				testkit.Must(t, err)
			}
		}
	})
}

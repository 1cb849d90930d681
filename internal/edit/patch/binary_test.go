package patch

import (
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
)

// newBinary is what git prints for a new file of the bytes 0, 1 and 255.
const newBinary = "diff --git a/f b/f\n" +
	"new file mode 100644\n" +
	"index 0000000000000000000000000000000000000000..494b1410a95b9ef0a980c33411fbf7d564472741\n" +
	"GIT binary patch\n" +
	"literal 3\n" +
	"KcmZQz{0{&D1OWj6\n" +
	"\n" +
	"literal 0\n" +
	"HcmV?d00001\n" +
	"\n"

func TestADamagedBinaryPatchIsRefused(t *testing.T) {
	if got, err := applyFirst("", newBinary); err != nil || got != "\x00\x01\xff" {
		t.Fatalf("got %q, %v", got, err)
	}
	for says, change := range map[string][2]string{
		"is damaged":      {"literal 3", "literal 2"},
		"unfolds to more": {"literal 3", "literal 99999999999"},
		"base 85":         {"\nKc", "\nK\""},
		"no index line":   {"index", "old mode"},
		"leaves out":      {"GIT binary patch", "Binary files /dev/null and b/f differ"},
	} {
		_, err := applyFirst("", strings.Replace(newBinary, change[0], change[1], 1))
		if err == nil || !strings.Contains(fault.Text(err), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

func FuzzDelta(f *testing.F) {
	f.Add([]byte("abc"), []byte{3, 3, 0x91, 1, 2, 1, 'x'})
	f.Add([]byte("abc"), []byte{3, 9, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Add([]byte(""), []byte{0, 1, 0, 5})
	f.Fuzz(func(t *testing.T, old, delta []byte) {
		_, size, _ := deltaSizes(delta)
		if size > 1<<20 {
			t.Skip("the caller bounds the size")
		}
		if out, ok := applyDelta(old, delta); ok && uint64(len(out)) != size {
			t.Fatalf("%d bytes, not %d", len(out), size)
		}
	})
}

package textfile

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

// In every encoding, decoding loses no byte, and pages cover a file without a gap.
func FuzzCodec(f *testing.F) {
	labels := []string{"", "utf-16le", "utf-16be", "windows-1252", "shift_jis", "gbk", "gb18030", "big5", "euc-jp", "euc-kr", "iso-2022-jp"}
	for i := range labels {
		f.Add([]byte("a\r\n\x82\xa0\xd8\x00é\x81\x30\x81\x30\n\xf8"), uint8(i), uint8(i))
	}
	f.Add([]byte("\xff\xfea\x00\x3d\xd8\x00\xde\n\x00"), uint8(0), uint8(0))
	f.Add([]byte("a\x1b$B$\"$$$&$(\x1b(B\n"), uint8(len(labels)-1), uint8(0))
	f.Fuzz(func(t *testing.T, file []byte, label, pageSize uint8) {
		codec, err := Detect(file, labels[int(label)%len(labels)])
		if err != nil {
			t.Fatal(err)
		}
		if text, err := codec.Decode(file); err == nil {
			if again, err := codec.Encode(text); err != nil || !bytes.Equal(again, file) {
				t.Fatalf("%s: %q came back as %q: %v", codec.Name, file, again, err)
			}
		}
		paged := bytes.Clone(codec.BOM)
		for more := true; more; {
			part := Range{Byte: int64(len(paged)), MaxBytes: 1 + int(pageSize)}
			page, err := codec.ReadPage(t.Context(), bytes.NewReader(file), int64(len(file)), part)
			if err != nil || page.More && len(page.Raw) == 0 || !utf8.ValidString(page.Text) {
				t.Fatalf("%s: %+v gave %+v: %v", codec.Name, part, page, err)
			}
			paged = append(paged, page.Raw...)
			more = page.More
		}
		if !bytes.Equal(paged, file) {
			t.Fatalf("%s: the pages of %q hold %q", codec.Name, file, paged)
		}
	})
}
